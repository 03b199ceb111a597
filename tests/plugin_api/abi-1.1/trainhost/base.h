/* The rules and small types that every part of the trainhost ABI shares.
 *
 * These rules hold wherever a declaration does not say otherwise.
 *
 * Growth     A struct that starts with `struct_size` only grows at its end. Its maker zeroes it and
 *            sets the size; fields beyond that size count as zero. An array of such structs is
 *            walked in steps of its first element's size. All other structs are frozen.
 * Ownership  Arguments, and all that they point to, are borrowed for the call: copy what must
 *            outlive it. Errors and tensors that come back are owned by the caller.
 * Errors     A call returns NULL or an error. No exception or longjmp may leave a call. Pass on an
 *            error that the host gave you, or release it.
 * Threads    The host calls an instance from one thread at a time, though not always the same
 *            one. A callback is used on the thread, and during the call, that received it.
 * Text       UTF-8. Names fixed in the source are NUL-terminated; users' text has a length.
 * Constants  Their values never change. Expect ones that you do not know.
 */
#ifndef TRAINHOST_BASE_H
#define TRAINHOST_BASE_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A host loads plugins of its own major version and of any minor version up to its own. */
#define TH_ABI_MAJOR 1
#define TH_ABI_MINOR 1

#ifdef __GNUC__
#define TH_NODISCARD __attribute__((warn_unused_result))
#define TH_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#else
#define TH_NODISCARD
#define TH_PRINTF(format_at)
#endif

/* Text or raw bytes, with no terminating NUL. */
typedef struct th_string {
  const char* data;
  size_t size;
} th_string;

static inline th_string th_string_of(const char* text) {
  const th_string string = {text, strlen(text)};
  return string;
}

typedef int32_t th_dtype;
enum {
  TH_BOOL = 1,
  TH_U8 = 2,
  TH_U16 = 3,
  TH_I32 = 4,
  TH_U32 = 5,
  TH_I64 = 6,
  TH_F16 = 7,
  TH_BF16 = 8,
  TH_F32 = 9,
  TH_F64 = 10,
  TH_TEXT = 11, /* Columns only: UTF-8 that the host tokenises. */
  TH_CHAT = 12  /* Columns only, since 1.1: a conversation in JSON, which dataset.h describes. */
};

typedef int32_t th_error_code;
enum {
  TH_ERROR_FAILED = 1,     /* Something broke. The host exits with 1. */
  TH_ERROR_INPUT = 2,      /* The config or data is wrong. Before step 1 the host exits with 2. */
  TH_ERROR_INTERRUPTED = 3 /* The run was asked to stop. Pass it on: the host saves and exits. */
};

typedef struct th_error {
  uint32_t struct_size;
  th_error_code code;
  /* The cause, and what to do about it. The host adds the plugin and the call. */
  th_string message;
  /* The option at fault, or empty. The host adds its file and line. */
  th_string option;
  /* Frees the error with its maker's allocator. NULL for a static error. Any thread. */
  void (*release)(struct th_error* error);
} th_error;

static inline void th_error_release(th_error* error) {
  if (error && error->release) error->release(error);
}

static inline void th_error_free(th_error* error) { free(error); }

/* Makes an error from a printf format. */
TH_PRINTF(2) static inline th_error* th_fail(th_error_code code, const char* format, ...) {
  static th_error no_memory = {sizeof(th_error), TH_ERROR_FAILED, {"out of memory", 13}, {0, 0}, 0};
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  th_error* error = length < 0 ? NULL : (th_error*)calloc(1, sizeof(th_error) + (size_t)length + 1);
  if (!error) return &no_memory;
  char* text = (char*)(error + 1);
  va_start(arguments, format);
  (void)vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  error->struct_size = sizeof(th_error);
  error->code = code;
  error->message = th_string_of(text);
  error->release = th_error_free;
  return error;
}

/* Returns from the enclosing function if `call` fails. */
#define TH_TRY(call)                       \
  do {                                     \
    th_error* th_try_error = (call);       \
    if (th_try_error) return th_try_error; \
  } while (0)

/* A callback that receives output of any length, in any number of pieces. The side that wants the
 * output provides it, so no memory is allocated on one side of the ABI and freed on the other. */
typedef struct th_sink {
  void* context;
  th_error* (*write)(void* context, const void* data, size_t bytes)TH_NODISCARD;
} th_sink;

#endif
