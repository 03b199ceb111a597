#include "host/config/changes.hpp"

#include <set>

#include "host/support/error.hpp"
#include "host/support/secrets.hpp"
#include "host/support/toml.hpp"

namespace trainhost {
namespace {

constexpr std::string_view kAdvice =
    "cannot change when a run resumes. Undo that, or start over with --fresh or another run.dir.";

std::string shown(const Json& value) { return value.is_null() ? "unset" : toml_value(value); }

std::set<std::string> blended_names(const Json& blend) {
  std::set<std::string> names;
  for (const auto& [key, value] : blend.items()) {
    names.insert(blend.is_object() ? key : value.get<std::string>());
  }
  return names;
}

bool is_move(const th_option& option, const Json& before, const Json& now) {
  if (before.is_null() || now.is_null()) return false;
  switch (option.type) {
    case TH_OPTION_PATH:
      return true;
    case kFilesOption:  // A number cuts a split off train, which changes what is trained on.
      return !before.is_number() && !now.is_number();
    case kPluginOption:
      return fs::path(before.get<std::string>()).stem() == fs::path(now.get<std::string>()).stem();
    default:
      return false;
  }
}

bool is_harmless(const th_option& option, const Json& before, const Json& now) {
  if ((option.flags & TH_OPTION_MUTABLE) != 0 || is_move(option, before, now)) return true;
  if (option.type == kFilesOption) return !before.is_number() && !now.is_number();
  return option.type == TH_OPTION_WEIGHTS && blended_names(before) == blended_names(now);
}

void compare_table(const Json& before, const Section& now, std::vector<Change>& changes) {
  for (const th_option& option : now.schema()) {
    const Json old_value = redact_urls_in(nested_member(before, option.name));
    const Json new_value = redact_urls_in(now[option]);
    // An option that a plugin has gained since then is no change by the user.
    const bool is_new = old_value.is_null() && option.fallback != nullptr &&
                        parse_toml_value(option.fallback) == new_value;
    // Unset, it refused every text to which it would make a difference.
    const bool is_settled = old_value.is_null() && now.key() == "tokenizer" &&
                            std::string_view(option.name) == "special_tokens";
    if (nlohmann::json(old_value) == nlohmann::json(new_value) || is_new || is_settled) continue;
    if (!now.kind().is_mutable && !is_harmless(option, old_value, new_value)) {
      now.refuse(option.name, fmt::format("was {} and is now {}, but it {}", shown(old_value),
                                          shown(new_value), kAdvice));
    }
    changes.push_back({fmt::format("{}.{}", now.key(), option.name),
                       fmt::format("{} -> {}", shown(old_value), shown(new_value)),
                       is_move(option, old_value, new_value)});
  }
}

}  // namespace

std::vector<Change> check_changes(const Json& before, const Experiment& now) {
  std::vector<Change> changes;
  const auto added_or_removed = [&](const TableKind& kind, const std::string& key,
                                    const char* what) {
    if (!kind.is_mutable) {
      now.document().refuse(
          key, fmt::format("was {}, but the [{}] tables {}", what, kind.name, kAdvice));
    }
    changes.push_back({key, what});
  };
  for (const Section& section : now.sections()) {
    const Json& table = nested_member(before, section.key());
    if (table.is_null()) {
      added_or_removed(section.kind(), section.key(), "added");
    } else {
      compare_table(table, section, changes);
    }
  }
  for (const TableKind& kind : table_kinds()) {
    if (!kind.named) continue;
    for (const auto& [name, table] : member(before, kind.name).items()) {
      const std::string key = fmt::format("{}.{}", kind.name, name);
      if (now.find(key) == nullptr) added_or_removed(kind, key, "removed");
    }
  }
  return changes;
}

}  // namespace trainhost
