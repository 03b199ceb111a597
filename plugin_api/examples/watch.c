/* A logger: prints "STEP VALUE" for one metric on stdout, ready for a pipe into a plotting tool.
 *
 *   cc -std=c99 -shared -fPIC -I plugin_api/include watch.c -o watch.so
 *
 *   [logger.watch]
 *   plugin = "watch.so"
 *   metric = "train/loss"
 */
#include <trainhost/trainhost.h>

static th_error* create(const th_host* host, void** instance) {
  *instance = (void*)host->option(host->context, "metric")->text.data;
  return NULL;
}

static th_error* report(void* instance, const th_report* line) {
  const char* metric = instance;
  for (size_t i = 0; i < line->number_count; ++i) {
    if (strcmp(line->numbers[i].name, metric) != 0) continue;
    if (printf("%lld %.17g\n", (long long)line->step, line->numbers[i].value) < 0 ||
        fflush(stdout) != 0) {
      return th_fail(TH_ERROR_FAILED, "cannot write to stdout");
    }
  }
  return NULL;
}

const th_plugin* trainhost_plugin(void) {
  static const th_option options[] = {{
      .struct_size = sizeof(th_option),
      .name = "metric",
      .type = TH_OPTION_STRING,
      .fallback = "'train/loss'",
      .help = "The full name of the metric to print",
  }};
  static const th_logger functions = {.struct_size = sizeof(th_logger), .report = report};
  static const th_plugin plugin = {
      TH_PLUGIN_HEADER,   .kind = TH_KIND_LOGGER,
      .name = "watch",    .summary = "Prints one metric on stdout",
      .options = options, .option_count = 1,
      .create = create,   .functions = &functions,
  };
  return &plugin;
}
