// trainhost completion. A shell's script only asks this command what could end the line so far.
#include <set>

#include "host/cli/command.hpp"
#include "host/config/section.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace trainhost {
namespace {

using Words = std::vector<std::string>;

// Bash replaces only what follows the last '=' of a word.
constexpr std::string_view kBash = R"sh(_trainhost() {
  local line=${COMP_LINE:0:COMP_POINT} program=${COMP_WORDS[0]/#\~/$HOME}
  mapfile -t COMPREPLY < <("$program" completion --line "$line" 2>/dev/null)
  [[ ${line##* } != *=* || $COMP_WORDBREAKS != *=* ]] || COMPREPLY=("${COMPREPLY[@]#*=}")
  [[ ${COMPREPLY[0]:-} != *[=.] ]] || compopt -o nospace
}
complete -o default -F _trainhost trainhost
)sh";

constexpr std::string_view kZsh = R"sh(_trainhost() {
  local -a found
  found=(${(f)"$(${~words[1]} completion --line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)"})
  if (( ! $#found )); then
    compset -P '*='
    _files
    return
  fi
  compadd -Q -S '' -- ${(M)found:#*[=.]}
  compadd -Q -- ${found:#*[=.]}
}
compdef _trainhost trainhost
)sh";

constexpr std::string_view kFish = R"sh(function __trainhost_words
    set -l program (commandline -opc)[1]
    $program completion --line (commandline -cp) 2>/dev/null | string match -r '.+'
    or __fish_complete_path (commandline -ct)
end
complete -c trainhost -f -a '(__trainhost_words)'
)sh";

// The config that the line names, if it can be read.
Json config_among(const Words& words) {
  Json config;
  for (const std::string& word : words) {
    if (!word.ends_with(".toml") || word.find('=') != std::string::npos) continue;
    th_error_release(th::guard([&] { config = Document::load(resolve_path(".", word)).root(); }));
  }
  return config;
}

Words values_of(const th_option& option, const TableKind& kind) {
  if (option.type == TH_OPTION_BOOL) return {"true", "false"};
  if (option.type == kPluginOption) return Catalog().names(kind.plugin_kind);
  const bool has_choices = option.type == TH_OPTION_STRING && option.allowed != nullptr;
  return has_choices ? split(option.allowed, '|') : Words();
}

// Pressing Tab must run none of a stranger's code, so this ignores the paths that a config gives.
std::vector<th_option> options_of(const TableKind& kind, const std::string& plugin) {
  std::vector<th_option> options = kind.keys;
  if (kind.named) options.push_back({.name = "enabled", .type = TH_OPTION_BOOL});
  if (kind.plugin_kind == nullptr) return options;
  if (const auto path = Catalog().locate(kind.plugin_kind, plugin)) {
    std::ranges::copy(Library::load(*path).options(), std::back_inserter(options));
  }
  return options;
}

// One step further: "task.", "task.clm.", "task.clm.packing=", "task.clm.packing=windows".
Words settings(const Json& config, const std::string& typed) {
  Words found;
  const TableKind* kind = find_table_kind(typed.substr(0, typed.find('.')));
  if (kind == nullptr || typed == kind->name) {
    for (const TableKind& each : table_kinds()) found.push_back(each.name + ".");
    return found;
  }
  const size_t end = typed.find('.', kind->name.size() + (kind->named ? 1 : 0));
  if (end == std::string::npos) {
    Words names = kind->plugin_kind == nullptr ? Words() : Catalog().names(kind->plugin_kind);
    for (const auto& [name, table] : member(config, kind->name).items()) names.push_back(name);
    for (const std::string& name : names) found.push_back(fmt::format("{}.{}.", kind->name, name));
    return found;
  }
  const std::string table = typed.substr(0, end);
  const Json& written = nested_member(config, table + ".plugin");
  const std::string implied =
      kind->named ? table.substr(kind->name.size() + 1) : kind->default_plugin;
  for (const th_option& option :
       options_of(*kind, written.is_string() ? written.get<std::string>() : implied)) {
    const std::string key = fmt::format("{}.{}=", table, option.name);
    if (!typed.starts_with(key)) {
      found.push_back(key);
      continue;
    }
    for (const std::string& value : values_of(option, *kind)) found.push_back(key + value);
  }
  return found;
}

// A usage has them in lower case, where each of its alternatives starts: "list | show NAME".
Words subcommands(const Command& command) {
  Words found;
  for (const std::string& usage : split(command.operands, '|')) {
    const std::string first = split(usage, ' ').at(0);
    if (std::islower(static_cast<unsigned char>(first[0])) != 0) found.push_back(first);
  }
  return found;
}

Words plugins_or_kinds(const std::string& subcommand) {
  Words found;
  for (const TableKind& kind : table_kinds()) {
    if (kind.plugin_kind == nullptr) continue;
    if (subcommand == "new") found.emplace_back(kind.plugin_kind);
    if (subcommand == "show")
      std::ranges::copy(Catalog().names(kind.plugin_kind), std::back_inserter(found));
  }
  return found;
}

// What may follow `before`, the words after the program. With nothing, the shell offers files.
Words candidates(const Words& before, const std::string& typed) {
  const std::vector<Command> commands = all_commands();
  Words found;
  if (before.empty()) {
    for (const Command& command : commands) found.emplace_back(command.name);
    found.insert(found.end(), {"--help", "--version"});
    return found;
  }
  const auto command = std::ranges::find(commands, before[0], &Command::name);
  if (command == commands.end()) return {};
  if (before.back() == "--set") return settings(config_among(before), typed);
  if (typed.starts_with('-')) {
    for (const Flag& flag : command->flags) found.push_back(fmt::format("--{}", flag.name));
    found.insert(found.end(), {"--verbose", "--help"});
    return found;
  }
  if (before.size() == 1) return subcommands(*command);
  return before.size() == 2 && before[0] == "plugins" ? plugins_or_kinds(before[1]) : Words();
}

void complete(const std::string& line) {
  Words words = split(line, ' ');
  if (line.ends_with(' ')) words.emplace_back();
  if (words.size() < 2) return;
  const Words found = candidates({words.begin() + 1, words.end() - 1}, words.back());
  for (const std::string& word : std::set(found.begin(), found.end())) {
    // The shell puts it on the line unquoted, and a table's name may be anything.
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 || std::strchr("._-=+", c);
    };
    if (word.starts_with(words.back()) && std::ranges::all_of(word, is_plain))
      fmt::print("{}\n", word);
  }
}

int completion(const Arguments& arguments) {
  const std::map<Words, std::string_view> scripts{
      {{"bash"}, kBash}, {{"zsh"}, kZsh}, {{"fish"}, kFish}};
  if (const std::optional<std::string> line = arguments.text("line")) {
    complete(*line);
  } else if (scripts.contains(arguments.operands)) {
    fmt::print("{}", scripts.at(arguments.operands));
  } else {
    refuse("completion needs the shell's name: bash, zsh or fish");
  }
  return 0;
}

}  // namespace

Command completion_command() {
  return {"completion",
          "bash | zsh | fish",
          "Prints a script with which a shell completes commands, flags and --set",
          {{"line", "TEXT", "For those scripts: print what could end this command line"}},
          completion,
          0,
          1};
}

}  // namespace trainhost
