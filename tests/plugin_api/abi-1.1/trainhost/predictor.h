/* A predictor is a model with its vocabulary, as the host provides it to a task. */
#ifndef TRAINHOST_PREDICTOR_H
#define TRAINHOST_PREDICTOR_H

#include "model.h"
#include "tokenizer.h"

/* The result of a forward pass over a batch. Its tensors are differentiable during training. */
typedef struct th_forward {
  uint32_t struct_size;
  void* context;
  const th_batch* batch;
  /* [tokens of the output pack, width] */
  th_tensor* hidden;
  /* [labels] of TH_I64: the tokens that have a label, in order, and those labels. */
  th_tensor* rows;
  th_tensor* labels;
  /* [labels] */
  th_error* (*log_probs)(void* context, th_tensor** log_probs)TH_NODISCARD;
  /* [rows, vocabulary], for any rows of `hidden`. */
  th_error* (*logits)(void* context, th_tensor* rows, th_tensor** logits)TH_NODISCARD;

  /* Since 1.1. As in th_request. */
  int64_t step;
  /* Since 1.1. As in th_task_output, for a part of a task's own loss. `sum` has one element, and is
   * read without a gradient once the device has it. It does nothing in `infer`. */
  th_error* (*measure)(void* context, const char* name, th_tensor* sum, double count)TH_NODISCARD;
  /* Since 1.1. Adds a term of one element to what a task's `loss` returns. In training, the term's
   * backward pass runs at once and frees its graph, so that a loss over logits can take them a
   * chunk at a time. Terms may share nothing that has a gradient but `hidden` and the parameters.
   */
  th_error* (*add_loss)(void* context, th_tensor* term)TH_NODISCARD;
} th_forward;

/* Generation settings. If all are zero, decoding is greedy. */
typedef struct th_decoding {
  uint32_t struct_size;
  /* Above 1: beam search of this width. */
  int32_t beam;
  /* A beam's score is its log-probability over its length to this power. */
  double length_penalty;
  /* Above 0: sample. */
  double temperature;
  int32_t top_k;
  double top_p;
  /* Hypotheses for each prompt: the best beams, or independent samples. 0 means 1. */
  int32_t hypotheses;

  /* Since 1.1. As in transformers. 0 leaves them to the model's generation settings. */
  double repetition_penalty;
  int32_t no_repeat_ngram_size;
  /* Since 1.1. Faster, and no longer the exact model's text. */
  th_quantization quantization;
  /* Since 1.1. A hypothesis ends with the token that completes one of these texts. */
  const th_string* stop_strings;
  size_t stop_string_count;
  /* Since 1.1. Nonzero: the model's generation settings give only its end tokens and its forced
   * first token, so that samples come from the model's own distribution. */
  int32_t is_on_policy;
} th_decoding;

/* The values of `ended`. */
enum { TH_ENDED_BY_TOKEN = 1, TH_ENDED_BY_STOP_STRING = 2 };

/* One generated sequence: a beam or a sample. */
typedef struct th_hypothesis {
  uint32_t struct_size;
  size_t prompt;
  /* Without the prompt and the end token. */
  const int32_t* tokens;
  size_t token_count;
  double score;
  /* Nonzero if the model ended it; zero if a limit did. */
  int32_t ended;
  /* Since 1.1. The log-probability of each token, and then of the end token if that ended it. They
   * are those after penalties and bans, and before the temperature, top-k and top-p. */
  const float* log_probs;
  size_t log_prob_count;
  /* Since 1.1. The end token that ended it, since a model may have several; or -1. */
  int32_t end_token;
} th_hypothesis;

/* The version of the way in which tasks lay text out for a model. In version 0, each task opened
 * a prompt in its own way, and a tagger's first word had no space before it. */
#define TH_LAYOUT_VERSION 1

/* Valid until the task's `destroy` returns. The text functions may be called from any thread.
 * `generate` and `infer` run without dropout or gradients, and never from a pure `prepare`. */
typedef struct th_predictor {
  uint32_t struct_size;
  void* context;
  const th_model_info* model;
  /* Ids below this are the tokenizer's; the added special tokens follow. */
  int32_t tokenizer_size;
  int32_t end_token;

  /* The id of a special token or of a language, or -1. */
  int32_t (*find_token)(void* context, th_string name);
  int32_t (*find_language)(void* context, th_string name);
  /* As in th_tokenizer. `decode` spells the added tokens out. */
  th_error* (*encode)(void* context, th_string text, uint32_t flags,
                      const th_sink* ids)TH_NODISCARD;
  th_error* (*decode)(void* context, const int32_t* ids, size_t count, uint32_t flags,
                      const th_sink* text)TH_NODISCARD;

  /* A prompt is one causal sequence to continue, after its bidirectional source if it has one; its
   * key is that of its samples. Visits the hypotheses in the prompts' order, the best beam first.
   */
  th_error* (*generate)(void* context, const th_example* prompts, const uint64_t* keys,
                        size_t count, const th_decoding* decoding,
                        th_error* (*visit)(void* visitor, const th_hypothesis* hypothesis),
                        void* visitor)TH_NODISCARD;
  /* Runs the examples as one batch. */
  th_error* (*infer)(void* context, const th_example* examples, size_t count,
                     th_error* (*visit)(void* visitor, const th_forward* forward),
                     void* visitor)TH_NODISCARD;

  /* Since 1.1. The TH_LAYOUT_VERSION with which the model was first trained. A task that has
   * changed its examples since then keeps to the old ones, so that the run resumes and generates as
   * it was trained. */
  int32_t layout_version;
  /* Since 1.1. As in th_tokenizer. */
  th_error* (*input_template)(void* context, int32_t texts, const th_sink* parts)TH_NODISCARD;
  /* Since 1.1. The tokenizer's tokens and those added so far. It is final after every `declare`. */
  int32_t (*vocab_size)(void* context);
} th_predictor;

/* The token that goes before a prompt or a document of `length` tokens for a decoder, or -1 for
 * none. Tasks that all ask here can train and use each other's models.
 *
 * A pretrained model gets what its tokenizer puts there. Any other gets the end token, which comes
 * before each document in a stream too; but with TH_TEXT_CONTINUES in `flags`, the text stands in
 * the middle of a stream, as a window does. Empty text always gets a token. */
static inline int32_t th_prompt_start(const th_predictor* model, size_t length, uint32_t flags) {
  const int32_t begin = model->find_token(model->context, th_string_of(TH_TOKEN_BEGIN));
  if (begin >= 0) return begin;
  if (length == 0) return model->end_token;
  if ((flags & TH_TEXT_CONTINUES) != 0) return -1;
  const int32_t end_only = model->find_token(model->context, th_string_of(TH_TOKEN_END_ONLY));
  return end_only >= 0 ? -1 : model->end_token;
}

#endif
