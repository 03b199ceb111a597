#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace trainhost {

struct Flag {
  const char* name;
  // What follows it in the help, such as "STEP"; null for a switch.
  const char* value;
  const char* help;
  bool is_repeatable = false;
};

// A parsed command line, after the command's name.
struct Arguments {
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> flags;

  bool has(const std::string& flag) const { return flags.contains(flag); }
  std::vector<std::string> all(const std::string& flag) const;
  std::optional<std::string> text(const std::string& flag) const;
  // The flags, and then `others` as operands: a command line for a helper.
  std::vector<std::string> words_with(const std::vector<std::string>& others) const;
  // These refuse a value that is no such number, or outside the bounds.
  std::optional<int64_t> integer(const std::string& flag, int64_t lowest,
                                 int64_t highest = INT32_MAX) const;
  std::optional<double> number(const std::string& flag, double lowest, double highest) const;
};

// Returns the exit code.
using CommandFunction = int (*)(const Arguments&);
// In place of a function: the helper program that has the command's name does the work.
inline constexpr CommandFunction kRunsHelper = nullptr;

struct Command {
  const char* name;
  const char* operands;
  const char* summary;
  std::vector<Flag> flags;
  CommandFunction run = kRunsHelper;
  size_t min_operands = 1;
  size_t max_operands = 1;
};

inline constexpr Flag kSetFlag{
    "set", "KEY=VALUE", "Change a key of the config; the value is TOML, else a string", true};
inline constexpr Flag kTrustFlag{"trust-plugins", nullptr,
                                 "Run the libraries and programs that a run's config names"};
inline constexpr Flag kNprocFlag{"nproc", "N", "Run as this many ranks, on this machine"};
inline constexpr Flag kCheckpointFlag{"checkpoint", "WHICH", "last (the default), best, or a step"};

Command run_command();
Command check_command();
Command eval_command();
Command generate_command();
Command chat_command();
Command predict_command();
Command tokenize_command();
Command judge_command();
Command extract_functions_command();
Command make_tests_command();
Command plugins_command();
Command export_command();
Command report_command();
Command download_command();
Command bench_command();
Command schema_command();
Command completion_command();

std::vector<Command> all_commands();

// Parses the command line, runs the command, and turns whatever it throws into a message and an
// exit code.
int run_command_line(const std::vector<std::string>& words,
                     const std::vector<Command>& commands = all_commands());
// The same as the `main` of a helper, which gets the `words` that follow the command's name.
int run_as_helper(Command command, CommandFunction run, std::vector<std::string> words);

}  // namespace trainhost
