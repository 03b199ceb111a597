/* How a library presents its plugin, and what the host gives every instance. */
#ifndef TRAINHOST_PLUGIN_H
#define TRAINHOST_PLUGIN_H

#include "option.h"

typedef int32_t th_severity;
enum { TH_NOTE = 1, TH_WARNING = 2 };

/* One for each instance, valid until its `destroy` returns. Any thread. */
typedef struct th_host {
  uint32_t struct_size;
  void* context;
  /* The instance's name in the config: "clm" for [task.clm], "model" for [model]. */
  th_string name;
  /* An option's checked value, which lives as long as this struct. Never NULL: an option that is
   * unset or not in the schema has the type TH_VALUE_UNSET. */
  const th_value* (*option)(void* context, const char* name);
  /* An optional table of the host's, such as TH_TENSORS, or NULL. It is static. */
  const void* (*extension)(void* context, const char* id);
  /* Tells the user something, on stderr, under the instance's name. */
  void (*say)(void* context, th_severity severity, th_string message);
} th_host;

/* It and all that it points to are static. */
typedef struct th_plugin {
  uint32_t struct_size;
  uint16_t abi_major;
  uint16_t abi_minor;
  /* TH_KIND_TASK, TH_KIND_MODEL, ...: it says what `functions` points to. */
  const char* kind;
  const char* name;
  const char* summary;
  /* NULL in a portable plugin. One that links LibTorch sets TH_LIBTORCH_BUILD (native.hpp). */
  const char* libtorch;

  const th_option* options;
  size_t option_count;
  /* Optional. TOML with a table of defaults for each value of the option `preset`. */
  const char* presets;

  /* Optional; without it the instance is NULL. It must write no file: the host creates instances
   * to check a config, too. Several instances may live at once. */
  th_error* (*create)(const th_host* host, void** instance);
  /* Optional. The library itself is never unloaded. */
  th_error* (*destroy)(void* instance);

  /* Optional, both or neither. The state goes into every checkpoint. When a run resumes, `load`
   * is the first call after `create`. */
  th_error* (*save)(void* instance, const th_sink* state);
  th_error* (*load)(void* instance, th_string state);

  /* The kind's table: a th_task, a th_model, ... */
  const void* functions;
  /* Optional. A static table such as TH_DECODER, or NULL. */
  const void* (*extension)(const char* id);
} th_plugin;

/* The first fields of every th_plugin. */
#define TH_PLUGIN_HEADER \
  .struct_size = sizeof(th_plugin), .abi_major = TH_ABI_MAJOR, .abi_minor = TH_ABI_MINOR

#ifdef __cplusplus
extern "C" {
#endif

/* The one symbol that a plugin exports. It may be called many times, from any thread. */
#ifdef __GNUC__
__attribute__((visibility("default")))
#endif
const th_plugin* trainhost_plugin(void);

#ifdef __cplusplus
}
#endif

#endif
