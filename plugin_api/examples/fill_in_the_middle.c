/* A task: fill in the middle (Bavarian et al., 2022). Some windows of text are rearranged as
 * prefix, suffix, middle, which teaches a left-to-right model to write between two given parts.
 *
 *   cc -std=c99 -shared -fPIC -I plugin_api/include fill_in_the_middle.c -o fill_in_the_middle.so
 *
 *   [task.fim]
 *   plugin = "fill_in_the_middle.so"
 *   rate = 0.5
 */
#include <trainhost/trainhost.h>

enum { PREFIX, SUFFIX, MIDDLE, MARKERS };

typedef struct {
  double rate;
  int32_t markers[MARKERS];
} task;

static th_error* create(const th_host* host, void** instance) {
  task* self = calloc(1, sizeof(task));
  if (!self) return th_fail(TH_ERROR_FAILED, "out of memory");
  self->rate = host->option(host->context, "rate")->number;
  *instance = self;
  return NULL;
}

static th_error* destroy(void* instance) {
  free(instance);
  return NULL;
}

static th_error* declare(void* instance, const th_task_setup* setup, th_task_info* info) {
  static const char* const names[MARKERS] = {"<fim_prefix>", "<fim_suffix>", "<fim_middle>"};
  task* self = instance;
  for (int i = 0; i < MARKERS; ++i) {
    TH_TRY(setup->add_token(setup->context, th_string_of(names[i]), &self->markers[i]));
  }
  info->flags = TH_TASK_PURE;
  info->needs = TH_MODEL_CAUSAL;
  /* With the markers it is one longer than the context: the last token is only a label. */
  info->window = setup->predictor->model->context + 1 - MARKERS;
  info->window_overlap = 1;
  return NULL;
}

static int32_t* append(int32_t* end, int32_t marker, const int32_t* tokens, size_t count) {
  *end++ = marker;
  memcpy(end, tokens, count * sizeof(int32_t));
  return end + count;
}

/* Writes the text into `out`, rearranged if its key says so, and returns the new length. */
static size_t arrange(const task* self, const th_column* text, uint64_t key, int32_t* out) {
  const int32_t* tokens = text->data;
  if (th_random_unit(key, 0) >= self->rate) {
    memcpy(out, tokens, text->count * sizeof(int32_t));
    return text->count;
  }
  const size_t one = th_random_below(key, 1, text->count + 1);
  const size_t other = th_random_below(key, 2, text->count + 1);
  const size_t begin = one < other ? one : other;
  const size_t end = one < other ? other : one;
  out = append(out, self->markers[PREFIX], tokens, begin);
  out = append(out, self->markers[SUFFIX], tokens + end, text->count - end);
  append(out, self->markers[MIDDLE], tokens + begin, end - begin);
  return text->count + MARKERS;
}

static th_error* prepare(void* instance, const th_request* request, const th_task_output* output) {
  for (size_t i = 0; i < request->record_count; ++i) {
    const th_column* text = th_column_named(&request->records[i], TH_COLUMN_TEXT);
    int32_t* tokens = malloc((text->count + MARKERS) * sizeof(int32_t));
    if (!tokens) return th_fail(TH_ERROR_FAILED, "out of memory");
    const size_t length = arrange(instance, text, request->keys[i], tokens) - 1;

    const th_column columns[] = {{TH_TOKENS, TH_I32, tokens, length},
                                 {TH_LABELS, TH_I32, tokens + 1, length}};
    const th_sequence sequence = {TH_CAUSAL, {columns, 2}};
    const th_example example = {
        .struct_size = sizeof(th_example), .sequences = &sequence, .sequence_count = 1};
    th_error* error = output->example(output->context, i, &example);
    free(tokens);
    TH_TRY(error);
  }
  return NULL;
}

const th_plugin* trainhost_plugin(void) {
  static const th_option options[] = {{
      .struct_size = sizeof(th_option),
      .name = "rate",
      .type = TH_OPTION_FLOAT,
      .fallback = "0.5",
      .allowed = "[0, 1]",
      .help = "The share of windows that are rearranged",
  }};
  static const th_task functions = {
      .struct_size = sizeof(th_task), .declare = declare, .prepare = prepare};
  static const th_plugin plugin = {
      TH_PLUGIN_HEADER,
      .kind = TH_KIND_TASK,
      .name = "fill_in_the_middle",
      .summary = "Language modelling on text rearranged as prefix, suffix, middle",
      .options = options,
      .option_count = 1,
      .create = create,
      .destroy = destroy,
      .functions = &functions,
  };
  return &plugin;
}
