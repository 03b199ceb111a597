//! The part of trainhost's C ABI that a metric needs. The C headers explain it.
#![allow(dead_code)]

use std::ffi::{c_char, c_void};

pub const ERROR_FAILED: i32 = 1;
pub const OPTION_INT: i32 = 2;

/// What every call returns: `None`, or an error that the caller then owns.
pub type Status = Option<std::ptr::NonNull<Error>>;
/// A pointer that this plugin neither sets nor follows.
pub type Unused = Option<std::ptr::NonNull<c_void>>;

#[repr(C)]
pub struct Text {
    pub data: *const u8,
    pub size: usize,
}

#[repr(C)]
pub struct Error {
    pub struct_size: u32,
    pub code: i32,
    pub message: Text,
    pub option: Text,
    pub release: unsafe extern "C" fn(*mut Error),
}

#[repr(C)]
pub struct Setting {
    pub struct_size: u32,
    pub name: *const c_char,
    pub kind: i32,
    pub fallback: *const c_char,
    pub allowed: *const c_char,
    pub flags: u32,
    pub help: *const c_char,
}

#[repr(C)]
pub struct Column {
    pub name: *const c_char,
    pub dtype: i32,
    pub data: *const u8,
    pub count: usize,
}

#[repr(C)]
pub struct Record {
    pub columns: *const Column,
    pub column_count: usize,
}

#[repr(C)]
pub struct Metric {
    pub struct_size: u32,
    pub declare: unsafe extern "C" fn(*mut c_void, &MetricSetup) -> Status,
    pub score: unsafe extern "C" fn(*mut c_void, *const Record, usize, *mut f64) -> Status,
}

/// The host counts the fields that are left off its end as zero.
#[repr(C)]
pub struct Plugin {
    pub struct_size: u32,
    pub abi_major: u16,
    pub abi_minor: u16,
    pub kind: *const c_char,
    pub name: *const c_char,
    pub summary: *const c_char,
    pub libtorch: Unused,
    pub options: *const Setting,
    pub option_count: usize,
    pub presets: Unused,
    pub create: unsafe extern "C" fn(&Host, &mut *mut c_void) -> Status,
    pub destroy: unsafe extern "C" fn(*mut c_void) -> Status,
    pub save: Unused,
    pub load: Unused,
    pub functions: *const Metric,
}

// It points only to constants.
unsafe impl Sync for Plugin {}

// The host makes the rest, so their first fields are enough.

#[repr(C)]
pub struct Value {
    pub kind: i32,
    pub integer: i64,
}

#[repr(C)]
pub struct Host {
    pub struct_size: u32,
    pub context: *mut c_void,
    pub name: Text,
    pub option: unsafe extern "C" fn(*mut c_void, *const c_char) -> *const Value,
}

#[repr(C)]
pub struct MetricSetup {
    pub struct_size: u32,
    pub context: *mut c_void,
    pub language: *const c_char,
    pub beams: i32,
    pub samples: i32,
    pub add_score: unsafe extern "C" fn(*mut c_void, *const c_char, i32) -> Status,
}
