/* A dataset reads a file format. The host finds the files, tokenises the text, caches the tokens,
 * cuts the splits and shuffles. */
#ifndef TRAINHOST_DATASET_H
#define TRAINHOST_DATASET_H

#include "record.h"

#define TH_KIND_DATASET "dataset"

enum {
  /* A record holds several languages, each in a column named after it, so the dataset is given all
   * languages' files at once. Otherwise it is given one language's, and calls its column "text". */
  TH_DATASET_ALIGNED = 1,
  /* The files hold token ids (TH_I32 columns), so no default tokenizer fits them. */
  TH_DATASET_TOKENIZED = 2,
  /* A record's other columns of text continue its first, as a completion continues its prompt. */
  TH_DATASET_CONTINUED = 4
};

typedef struct th_dataset_info {
  uint32_t struct_size;
  uint32_t flags;
  /* With TH_DATASET_TOKENIZED: the vocabulary of the ids, or a size of 0 if that is unknown. */
  int32_t vocab_size;
  int32_t end_token;
} th_dataset_info;

typedef struct th_file {
  const char* path;
  const char* language; /* "" if the config names none */
} th_file;

enum {
  /* The record is the next line of the previous record's document. A task that reads windows sees
   * a line break between the two, where it would otherwise see the end token. */
  TH_RECORD_NEXT_LINE = 1
};

/* Since 1.1. A column of TH_CHAT holds a JSON object with "messages", and perhaps "tools", as
 * transformers' apply_chat_template takes them. The host renders it with the model's chat template.
 * Tasks get its tokens, and in "NAME.loss_mask" a 1 for each that the assistant produces: a turn's
 * content and the token that ends it. A turn with "weight": 0 gets none. If the last turn is not
 * the assistant's, the tokens end with the opening of a reply. */

typedef struct th_record_sink {
  uint32_t struct_size;
  void* context;
  /* All records of a dataset have the same columns, in the same order. A column "NAME.SUFFIX"
   * belongs to the column "NAME". Give blank records too: the host drops and counts them. If the
   * host refuses a record with TH_ERROR_INPUT, put its file and line before the message. */
  th_error* (*record)(void* context, const th_record* record, uint32_t flags)TH_NODISCARD;
  /* Counts input that was left out, under a short reason such as "wrong number of fields". */
  void (*skip)(void* context, const char* reason);
} th_record_sink;

/* A contiguous range of little-endian token ids in a file, which the host can read in place. */
typedef struct th_token_run {
  const char* path;
  uint64_t byte_offset;
  uint64_t count;
  th_dtype dtype; /* TH_U8, TH_U16, TH_I32 or TH_U32; since 1.1 also TH_I64 */
} th_token_run;

typedef struct th_token_run_sink {
  void* context;
  th_error* (*run)(void* context, const th_token_run* run)TH_NODISCARD;
} th_token_run_sink;

typedef struct th_dataset {
  uint32_t struct_size;
  /* Optional. Sets the fields of `info` that are not zero. */
  th_error* (*describe)(void* instance, th_dataset_info* info);
  /* Gives the files' records, the same ones in the same order every time. */
  th_error* (*read)(void* instance, const th_file* files, size_t file_count,
                    const th_record_sink* sink);
  /* Optional. Says where the files' token stream lies, so that the host reads windows in place. */
  th_error* (*locate)(void* instance, const th_file* files, size_t file_count,
                      const th_token_run_sink* sink);

  /* Since 1.1. All are optional. */

  /* For a file whose tokens `locate` gave as one run: writes the path of a file with the loss mask
   * of each of them, a byte each (TH_COLUMN_LOSS_MASK in task.h), or nothing if there is none. */
  th_error* (*locate_mask)(void* instance, const char* path, const th_sink* mask_path);
  /* Static. File endings in lower case, separated by spaces, as in ".srt .vtt". A [data] table that
   * names no plugin gets the one that lists its files' ending, less any ".gz" or ".zst". */
  const char* endings;
  /* Like `endings`, but only for a table that a task with `from` and `to` reads. These take
   * precedence. */
  const char* pair_endings;
} th_dataset;

#endif
