//! A metric in Rust, with no crates: distinct-n (Li et al., 2016), here the share of the answers'
//! word n-grams that are different. It is low if a model repeats itself.
//!
//!   cargo build --release
//!
//!   [task.translation]
//!   eval.metrics = ["bleu", "distinct"]
//!
//!   [metric.distinct]
//!   plugin = "target/release/libdistinct.so"
//!   n = 2

mod abi;

use abi::*;
use std::collections::HashSet;
use std::ffi::{c_void, CStr};
use std::mem::size_of;
use std::ptr::NonNull;

struct Distinct {
    n: usize,
}

impl Distinct {
    fn score(&self, answers: &[String]) -> f64 {
        let words: Vec<Vec<&str>> = answers
            .iter()
            .map(|answer| answer.split_whitespace().collect())
            .collect();
        let all: Vec<&[&str]> = words.iter().flat_map(|line| line.windows(self.n)).collect();
        all.iter().collect::<HashSet<_>>().len() as f64 / all.len().max(1) as f64
    }
}

/// C allows NULL where there are no items, and Rust does not.
unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    match count {
        0 => &[],
        _ => std::slice::from_raw_parts(first, count),
    }
}

unsafe fn hypothesis(result: &Record) -> Option<String> {
    let column = items(result.columns, result.column_count)
        .iter()
        .find(|column| CStr::from_ptr(column.name) == c"hypothesis")?;
    Some(String::from_utf8_lossy(items(column.data, column.count)).into_owned())
}

/// An error brings its own way to be freed, so no allocator crosses.
fn failure(message: &'static str) -> Status {
    unsafe extern "C" fn release(error: *mut Error) {
        drop(Box::from_raw(error));
    }
    let text = |text: &str| Text {
        data: text.as_ptr(),
        size: text.len(),
    };
    NonNull::new(Box::into_raw(Box::new(Error {
        struct_size: size_of::<Error>() as u32,
        code: ERROR_FAILED,
        message: text(message),
        option: text(""),
        release,
    })))
}

unsafe extern "C" fn create(host: &Host, instance: &mut *mut c_void) -> Status {
    let n = (*(host.option)(host.context, c"n".as_ptr())).integer as usize;
    *instance = Box::into_raw(Box::new(Distinct { n })).cast();
    None
}

unsafe extern "C" fn destroy(instance: *mut c_void) -> Status {
    drop(Box::from_raw(instance.cast::<Distinct>()));
    None
}

unsafe extern "C" fn declare(_instance: *mut c_void, setup: &MetricSetup) -> Status {
    (setup.add_score)(setup.context, c"distinct".as_ptr(), 1)
}

unsafe extern "C" fn score(
    instance: *mut c_void,
    results: *const Record,
    count: usize,
    values: *mut f64,
) -> Status {
    let answers = items(results, count).iter().map(|each| hypothesis(each));
    let Some(answers) = answers.collect::<Option<Vec<_>>>() else {
        return failure("the task gives no column 'hypothesis'");
    };
    *values = (*instance.cast::<Distinct>()).score(&answers);
    None
}

static PLUGIN: Plugin = Plugin {
    struct_size: size_of::<Plugin>() as u32,
    abi_major: 1,
    abi_minor: 0,
    kind: c"metric".as_ptr(),
    name: c"distinct".as_ptr(),
    summary: c"The share of the answers' n-grams that are different".as_ptr(),
    libtorch: None,
    options: &Setting {
        struct_size: size_of::<Setting>() as u32,
        name: c"n".as_ptr(),
        kind: OPTION_INT,
        fallback: c"2".as_ptr(),
        allowed: c"[1, inf)".as_ptr(),
        flags: 0,
        help: c"The words in an n-gram".as_ptr(),
    },
    option_count: 1,
    presets: None,
    create,
    destroy,
    save: None,
    load: None,
    functions: &Metric {
        struct_size: size_of::<Metric>() as u32,
        declare,
        score,
    },
};

#[no_mangle]
pub extern "C" fn trainhost_plugin() -> &'static Plugin {
    &PLUGIN
}
