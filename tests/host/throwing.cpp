// An optimizer on the bare ABI, where no wrapper catches what it throws.
#include <trainhost/optimizer.h>
#include <trainhost/plugin.h>

namespace {

struct OwnError {};

th_error* create(const th_host* host, void** instance) {
  *instance = const_cast<char*>(host->option(host->context, "throw")->text.data);
  return nullptr;
}

th_error* step(void* instance, const th_update* /*update*/) {
  // NOLINTBEGIN(bugprone-std-exception-baseclass): that they are not is the test.
  if (strcmp(static_cast<const char*>(instance), "int") == 0) throw 42;
  throw OwnError();
  // NOLINTEND(bugprone-std-exception-baseclass)
}

}  // namespace

const th_plugin* trainhost_plugin() {
  static const th_option option{sizeof(th_option), "throw", TH_OPTION_STRING, "'int'", "int|own"};
  static const th_optimizer functions{.struct_size = sizeof(th_optimizer), .step = step};
  static const th_plugin plugin{
      TH_PLUGIN_HEADER,  .kind = TH_KIND_OPTIMIZER, .name = "throwing",     .options = &option,
      .option_count = 1, .create = create,          .functions = &functions};
  return &plugin;
}
