// trainhost plugins list, and trainhost plugins show
#include "host/cli/command.hpp"
#include "host/config/schema.hpp"
#include "host/plugins/catalog.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "host/support/toml.hpp"
#include "tools/common/listing.hpp"

namespace trainhost {
namespace {

std::vector<const TableKind*> kinds_with_plugins() {
  std::vector<const TableKind*> kinds;
  for (const TableKind& kind : table_kinds()) {
    if (kind.plugin_kind != nullptr) kinds.push_back(&kind);
  }
  return kinds;
}

void list() {
  for (const TableKind& table : table_kinds()) {
    for (const auto& [name, plugin] : plugins_for(table)) {
      fmt::print("{:<10} {:<21} {}\n", table.plugin_kind, name, plugin->descriptor().summary);
    }
  }
}

void print_options(const std::string& heading, const std::vector<th_option>& options) {
  if (!options.empty()) fmt::print("\n{}:\n", heading);
  for (const th_option& option : options) {
    std::string terms = type_and_range(option);
    if (option.fallback != nullptr) {
      terms += fmt::format("; default {}", toml_value(default_value(option)));
    }
    if ((option.flags & TH_OPTION_REQUIRED) != 0) terms += "; required";
    if ((option.flags & TH_OPTION_MUTABLE) != 0) terms += "; may change on resume";
    fmt::print("  {} ({})\n      {}\n", option.name, terms, option.help);
  }
}

void show(const Library& library) {
  const th_plugin& plugin = library.descriptor();
  fmt::print("{} {}: {}\n{} (ABI {}.{}, {})\n", plugin.kind, plugin.name, plugin.summary,
             library.path(), plugin.abi_major, plugin.abi_minor,
             library.is_native() ? "native" : "portable");
  print_options("Options", library.options());
  if (!library.presets().empty()) fmt::print("\nPresets:\n");
  for (const auto& [name, values] : library.presets().items()) {
    fmt::print("  {} = {}\n", toml_key(name), toml_value(values));
  }
  for (const TableKind* kind : kinds_with_plugins()) {
    if (kind->plugin_kind != library.kind()) continue;
    print_options(fmt::format("The host's keys in [{}{}]", kind->name, kind->named ? ".NAME" : ""),
                  kind->keys);
  }
}

// `words` is NAME, KIND NAME, KIND/NAME or the path of a library. A name may be of several kinds.
void show(const Catalog& catalog, std::vector<std::string> words) {
  if (words.back().ends_with(".so")) {
    show(Library::load(fs::absolute(words.back())));
    return;
  }
  if (words.size() == 1) words = split(words[0], '/');
  if (words.empty()) refuse("plugins show needs a name");
  std::vector<std::string> known;
  size_t shown = 0;
  for (const TableKind* kind : kinds_with_plugins()) {
    if (words.size() > 1 && words[0] != kind->plugin_kind && words[0] != kind->name) continue;
    std::ranges::copy(catalog.names(kind->plugin_kind), std::back_inserter(known));
    if (!catalog.locate(kind->plugin_kind, words.back())) continue;
    if (shown++ > 0) fmt::print("\n");
    show(catalog.load(kind->plugin_kind, words.back()));
  }
  if (shown == 0) {
    refuse("there is no plugin '{}'. {}", fmt::join(words, "/"), suggestion(words.back(), known));
  }
}

int list_or_show(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  if (words.size() == 1) {
    list();
  } else {
    show(Catalog(), {words.begin() + 1, words.end()});
  }
  return 0;
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::plugins_command(), trainhost::list_or_show,
                                  {argv + 1, argv + argc});
}
