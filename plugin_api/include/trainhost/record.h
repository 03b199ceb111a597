/* Data as named, typed columns, so that a new kind of input needs no new ABI. */
#ifndef TRAINHOST_RECORD_H
#define TRAINHOST_RECORD_H

#include "base.h"

typedef struct th_column {
  const char* name;
  th_dtype dtype; /* TH_I32, TH_F32, TH_U8, TH_TEXT or TH_CHAT */
  const void* data;
  size_t count; /* Elements; bytes for TH_TEXT and TH_CHAT. */
} th_column;

typedef struct th_record {
  const th_column* columns;
  size_t column_count;
} th_record;

/* The column of that name, or NULL. */
static inline const th_column* th_column_named(const th_record* record, const char* name) {
  for (size_t i = 0; i < record->column_count; ++i) {
    if (strcmp(record->columns[i].name, name) == 0) return &record->columns[i];
  }
  return NULL;
}

/* Records as their datasets gave them, not yet tokenised. */
typedef struct th_record_source {
  void* context;
  /* Reads them all, in order. An error from `visit` ends the pass and comes back. */
  th_error* (*for_each)(void* context, th_error* (*visit)(void* visitor, const th_record* record),
                        void* visitor)TH_NODISCARD;
} th_record_source;

#endif
