/* Since 1.1. How translators such as M2M100 mark languages: the decoder reads
 * TH_TOKEN_DECODER_START, and then the target language's token, whose name is "<lang:NAME>". */
#ifndef TRAINHOST_LANGUAGES_H
#define TRAINHOST_LANGUAGES_H

#include "tokenizer.h"

/* A tokenizer has this token if its pretrained model also expects a language's token before every
 * source. It is the default language's, and is given as TH_TOKEN_BEGIN too. */
#define TH_TOKEN_DEFAULT_LANGUAGE "<default language>"

/* An optional table of a model. */
#define TH_DECODER_START "trainhost.decoder-start/1"

typedef struct th_decoder_start {
  uint32_t struct_size;
  /* Sets nonzero if the host is to add TH_TOKEN_DECODER_START to a vocabulary that lacks it. */
  th_error* (*is_needed)(void* instance, int32_t* needed);
} th_decoder_start;

#endif
