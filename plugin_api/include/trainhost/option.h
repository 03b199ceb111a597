/* The options that a plugin takes from its table in the config. The host checks them against this
 * schema and fills in the defaults before it creates the plugin. */
#ifndef TRAINHOST_OPTION_H
#define TRAINHOST_OPTION_H

#include "base.h"

typedef int32_t th_option_type;
enum {
  TH_OPTION_BOOL = 1,
  TH_OPTION_INT = 2,
  TH_OPTION_FLOAT = 3, /* The config may write an integer. */
  TH_OPTION_STRING = 4,
  TH_OPTION_PATH = 5,  /* Arrives absolute, resolved against the file that wrote it. */
  TH_OPTION_KNOTS = 6, /* A number, or [[step, value], ...]. Read it with th_knots_at. */
  TH_OPTION_TABLE = 7, /* Any TOML table; the plugin checks what is in it. */
  /* Since 1.1. A name or a list of names, which arrives as a list; or a table of TH_OPTION_KNOTS
   * weights by name. */
  TH_OPTION_WEIGHTS = 8
};

enum {
  TH_OPTION_LIST = 1,     /* A list of the type. One value alone arrives as a list of one. */
  TH_OPTION_REQUIRED = 2, /* The config must set it. */
  TH_OPTION_MUTABLE = 4   /* It may change when a run resumes. */
};

/* All strings are static. */
typedef struct th_option {
  uint32_t struct_size;
  const char* name;
  th_option_type type;
  /* The default as TOML, such as "0.5" or "'gelu'". NULL leaves the option unset. */
  const char* fallback;
  /* An interval such as "[0, 1)" or "[1, inf)", or choices such as "gelu|relu". NULL: anything. */
  const char* allowed;
  uint32_t flags;
  /* One line. */
  const char* help;
} th_option;

typedef int32_t th_value_type;
enum {
  TH_VALUE_UNSET = 0,
  TH_VALUE_BOOL = 1,
  TH_VALUE_INT = 2,
  TH_VALUE_FLOAT = 3,
  TH_VALUE_STRING = 4,
  TH_VALUE_LIST = 5,
  TH_VALUE_TABLE = 6
};

typedef struct th_value {
  th_value_type type;
  int64_t integer; /* BOOL and INT */
  double number;   /* INT and FLOAT */
  th_string text;  /* STRING; a NUL follows it */
  /* LIST and TABLE */
  const struct th_value* items;
  size_t item_count;
  th_string key; /* Set on the items of a TABLE. */
} th_value;

/* The value of a TH_OPTION_KNOTS option at a step. Such an option is a piecewise-linear schedule,
 * whose knots are its [step, value] points. It is constant before the first and after the last. */
static inline double th_knots_at(const th_value* knots, int64_t step) {
  if (knots->type != TH_VALUE_LIST) return knots->number;
  const th_value* left = knots->items[0].items;
  for (size_t i = 1; i < knots->item_count && step > left[0].integer; ++i) {
    const th_value* right = knots->items[i].items;
    if (step < right[0].integer) {
      const double share = ((double)step - left[0].number) / (right[0].number - left[0].number);
      return left[1].number + (share * (right[1].number - left[1].number));
    }
    left = right;
  }
  return left[1].number;
}

#endif
