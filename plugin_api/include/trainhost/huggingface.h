/* Optional tables with which a model and a tokenizer read and write the folders of Hugging Face's
 * transformers. The host finds and writes the files; the plugins know what is in them. */
#ifndef TRAINHOST_HUGGINGFACE_H
#define TRAINHOST_HUGGINGFACE_H

#include "tensor.h"
#include "tokenizer.h"

typedef struct th_weight_source {
  void* context;
  /* The stored tensor of that name as TH_F32 in CPU memory, or NULL if there is none. */
  th_error* (*read)(void* context, const char* name, th_tensor** weight)TH_NODISCARD;
} th_weight_source;

typedef struct th_weight_sink {
  void* context;
  th_error* (*write)(void* context, const char* name, th_tensor* weight)TH_NODISCARD;
} th_weight_sink;

#define TH_HUGGINGFACE_MODEL "trainhost.huggingface-model/1"

/* A config is the text of a config.json. */
typedef struct th_huggingface_model {
  uint32_t struct_size;
  /* Writes, as a JSON object, the options that give the config's architecture. It writes nothing
   * for a family that it does not know, and refuses a setting that it cannot follow. */
  th_error* (*read_config)(th_string config, const th_sink* options);
  /* Makes a whole parameter from the stored weights, or leaves it NULL. It may have more rows of
   * tokens than the tokenizer has. */
  th_error* (*read_weight)(th_string config, const char* parameter, const th_weight_source* stored,
                           th_tensor** weight);
  /* After `bind`, in one process. Refuses an architecture that no family has. The host adds the
   * ids of the special tokens to the config. */
  th_error* (*write)(void* instance, const th_sink* config, const th_weight_sink* weights);
  /* Since 1.1. Optional. Where the stored weights contradict the config, as with a tied head that
   * has values of its own, it writes the options that follow them as a JSON object, or refuses. */
  th_error* (*check_weights)(th_string config, const th_weight_source* stored,
                             const th_sink* options);
} th_huggingface_model;

typedef struct th_tokenizer_folder {
  uint32_t struct_size;
  void* context;
  /* Of the model that goes with it, such as "gpt2" or "marian". */
  const char* model_type;
  /* The special tokens that the host has appended, in the order of their ids. */
  const char* const* added;
  size_t added_count;
  th_error* (*file)(void* context, const char* name, th_string content)TH_NODISCARD;
  /* Since 1.1. The tokens that the tasks put before and after a text that the model reads. */
  const int32_t* prefix;
  size_t prefix_count;
  const int32_t* suffix;
  size_t suffix_count;
} th_tokenizer_folder;

#define TH_HUGGINGFACE_TOKENIZER "trainhost.huggingface-tokenizer/1"

typedef struct th_huggingface_tokenizer {
  uint32_t struct_size;
  /* Writes the files from which transformers' AutoTokenizer gives the same ids. */
  th_error* (*write)(void* instance, const th_tokenizer_folder* folder);
  /* Since 1.1. Optional. Writes a file of the model that the tokenizer came with, such as its
   * "generation_config.json", or nothing. After a warm start, the host takes the generation
   * settings and the chat template from these files. */
  th_error* (*source_file)(void* instance, const char* name, const th_sink* content);
} th_huggingface_tokenizer;

#endif
