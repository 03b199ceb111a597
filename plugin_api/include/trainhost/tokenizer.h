/* A tokenizer turns text into ids and back. It is made ready once, by `build` or by th_plugin's
 * `load`; from then on its functions are called from many threads at once. */
#ifndef TRAINHOST_TOKENIZER_H
#define TRAINHOST_TOKENIZER_H

#include "record.h"

#define TH_KIND_TOKENIZER "tokenizer"

/* The names under which the host and tasks ask for the usual special tokens. */
#define TH_TOKEN_END "<eos>"
#define TH_TOKEN_UNKNOWN "<unk>"
#define TH_TOKEN_MASK "<mask>"
/* The host never adds these two. A tokenizer has them if its pretrained model expects them: before
 * every text, as BERT does "[CLS]", or first in the decoder whatever the language, as Marian
 * does. */
#define TH_TOKEN_BEGIN "<bos>"
#define TH_TOKEN_DECODER_START "<decoder start>"
/* A tokenizer gives its end token under this name too if its models expect that token only after a
 * text, and never before one. */
#define TH_TOKEN_END_ONLY "<eos only>"

enum {
  /* The text or ids continue earlier ones, so no leading space is added or stripped. */
  TH_TEXT_CONTINUES = 1,
  /* The text is in a language that the run translates into, and never from. */
  TH_TEXT_TARGET = 2
};

/* Since 1.1. One part of a model's input, such as "[CLS] first [SEP] second [SEP]". */
enum { TH_FIRST_TEXT = -1, TH_SECOND_TEXT = -2 };
typedef struct th_input_part {
  /* A special token's id, or the place of a text. */
  int32_t token;
  /* Its token type, also called its segment. */
  int32_t type;
} th_input_part;

typedef struct th_tokenizer {
  uint32_t struct_size;
  /* Optional. Loads the tokenizer's files, or trains it on the TH_TEXT columns of `training_data`.
   * th_plugin's `save` must then give all that `load` needs without those files. */
  th_error* (*build)(void* instance, const th_record_source* training_data);
  /* Ids run from 0 to this size. The host appends the special tokens that the tokenizer lacks. */
  th_error* (*size)(void* instance, int32_t* size);
  /* Writes int32_t ids, with no special token added. Text that spells one stays text, unless an
   * option of the tokenizer says otherwise. */
  th_error* (*encode)(void* instance, th_string text, uint32_t flags, const th_sink* ids);
  th_error* (*decode)(void* instance, const int32_t* ids, size_t count, uint32_t flags,
                      const th_sink* text);
  /* Writes a token's string in the vocabulary (its spelling), as transformers'
   * convert_ids_to_tokens does. Tokens of two vocabularies are matched by it. */
  th_error* (*spell)(void* instance, int32_t id, const th_sink* spelling);
  /* Optional. Sets the id of the special token with this name, if there is one. */
  th_error* (*find_special)(void* instance, th_string name, int32_t* id);
  /* Since 1.1. Optional. Called on the user's data and prompts before `encode`. It refuses an
   * ambiguous text, such as one that contains a special token's string, with TH_ERROR_INPUT. The
   * host adds the file and the line. */
  th_error* (*check)(void* instance, th_string text);
  /* Since 1.1. Optional. Like `encode`, for a rendered chat template. `is_markup` has a byte for
   * each of the text's: a special token's string becomes its id only where they are all nonzero. */
  th_error* (*encode_markup)(void* instance, th_string text, const uint8_t* is_markup,
                             uint32_t flags, const th_sink* ids);
  /* Since 1.1. Optional. Writes the th_input_part of each part of an input of one or two texts, as
   * the tokenizer's pretrained model expects it, or nothing if there is no such model. */
  th_error* (*input_template)(void* instance, int32_t texts, const th_sink* parts);
} th_tokenizer;

#endif
