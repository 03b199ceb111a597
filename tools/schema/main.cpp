// trainhost schema
#include "host/config/schema.hpp"

#include "host/cli/command.hpp"
#include "host/support/error.hpp"
#include "host/support/toml.hpp"
#include "tools/common/listing.hpp"
#include "tools/schema/json_schema.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kPreface = R"(# Config reference

Every key of every table, and every plugin's options. [Configs](config.md) explains the rules: a file
may also have `extends`, and a named table `enabled`. "Resume" marks the keys that may change when a
run resumes.

This page is made from the options' schemas: `tools/trainhost schema --markdown > docs/reference.md`.
)";

std::string escaped(std::string_view text, std::string_view special = "|<*") {
  std::string safe;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) safe += '\\';
    safe += letter;
  }
  return safe;
}

std::string default_of(const th_option& option) {
  if ((option.flags & TH_OPTION_REQUIRED) != 0) return "required";
  if (option.fallback == nullptr) return "";
  return fmt::format("`{}`", escaped(toml_value(default_value(option)), "|"));
}

void print_options(const std::vector<th_option>& options, const TableKind& table) {
  if (options.empty()) return;
  fmt::print("\n| Key | Takes | Default | Resume | |\n|---|---|---|---|---|\n");
  for (const th_option& option : options) {
    const bool may_change = table.is_mutable || (option.flags & TH_OPTION_MUTABLE) != 0;
    fmt::print("| `{}` | {} | {} | {} | {} |\n", option.name, escaped(type_and_range(option)),
               default_of(option), may_change ? "yes" : "", escaped(option.help));
  }
}

void print_reference() {
  fmt::print("{}", kPreface);
  for (const TableKind& table : table_kinds()) {
    fmt::print("\n## `[{}{}]`\n", table.name, table.named ? ".NAME" : "");
    print_options(table.keys, table);
    for (const auto& [name, plugin] : plugins_for(table)) {
      fmt::print("\n### {} `{}`\n\n{}.\n", table.plugin_kind, name,
                 escaped(plugin->descriptor().summary));
      print_options(plugin->options(), table);
      if (!plugin->presets().empty()) fmt::print("\n| Preset | Sets |\n|---|---|\n");
      for (const auto& [preset, values] : plugin->presets().items()) {
        fmt::print("| `{}` | `{}` |\n", preset, escaped(toml_value(values), "|"));
      }
    }
  }
}

int schema(const Arguments& arguments) {
  if (arguments.has("markdown")) {
    print_reference();
  } else {
    fmt::print("{}\n", json_text(config_json_schema(), 2));
  }
  return 0;
}

}  // namespace
}  // namespace trainhost

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::schema_command(), trainhost::schema,
                                  {argv + 1, argv + argc});
}
