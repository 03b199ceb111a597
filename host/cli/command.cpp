#include "host/cli/command.hpp"

#include <trainhost/base.h>

#include <boost/program_options.hpp>
#include <charconv>
#include <csignal>
#include <iostream>

#include "host/checkpoint/checkpoint.hpp"
#include "host/plugins/library.hpp"
#include "host/support/current_call.hpp"
#include "host/support/helpers.hpp"
#include "host/support/machine.hpp"
#include "host/support/messages.hpp"
#include "host/support/streams.hpp"
#include "host/support/text.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {
namespace {

namespace po = boost::program_options;

template <class Number>
std::optional<Number> parse_number(const Arguments& arguments, const std::string& flag,
                                   Number lowest, Number highest) {
  const std::optional<std::string> text = arguments.text(flag);
  if (!text) return std::nullopt;
  Number value{};
  const auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
  if (error != std::errc() || end != text->data() + text->size() || !(value >= lowest) ||
      value > highest) {
    refuse("--{} takes {} from {} to {}, not '{}'", flag,
           std::is_integral_v<Number> ? "an integer" : "a number", lowest, highest, *text);
  }
  return value;
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Usage: trainhost COMMAND ...\n\nTrains language and translation models through plugins.\n\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<19}{}\n", command.name, command.summary);
  }
  return text + "\nEach command has --help. Results go to stdout, and messages to stderr.\n";
}

int parse_and_run(const Command& command, const std::vector<std::string>& words) {
  po::options_description flags("Options", 100);
  for (const Flag& flag : command.flags) {
    if (flag.value == nullptr) {
      flags.add_options()(flag.name, flag.help);
    } else {
      flags.add_options()(flag.name, po::value<std::string>()->value_name(flag.value), flag.help);
    }
  }
  flags.add_options()("verbose", "Show more, stack traces included")("help,h", "Show this help");
  const std::string usage =
      fmt::format("trainhost {} {} [OPTIONS]", command.name, command.operands);

  Arguments arguments;
  try {
    // No abbreviations: a script that used one would break when a flag is added.
    const int style =
        po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
    for (const po::option& given :
         po::command_line_parser(words).options(flags).style(style).run().options) {
      auto& values =
          given.string_key.empty() ? arguments.operands : arguments.flags[given.string_key];
      values.insert(values.end(), given.value.begin(), given.value.end());
    }
  } catch (const po::error& error) {
    refuse("{}. See trainhost {} --help", error.what(), command.name);
  }
  if (arguments.has("help")) {
    std::cout << "Usage: " << usage << "\n\n" << command.summary << ".\n\n" << flags;
    return 0;
  }
  for (const Flag& flag : command.flags) {
    if (!flag.is_repeatable && arguments.all(flag.name).size() > 1) {
      refuse("--{} is given twice", flag.name);
    }
  }
  if (arguments.operands.size() < command.min_operands ||
      arguments.operands.size() > command.max_operands) {
    refuse("the usage is: {}", usage);
  }
  if (command.run == kRunsHelper)
    exec_helper(command.name, arguments.words_with(arguments.operands));
  set_verbose(arguments.has("verbose"));
  return Checkpoint::blaming_manifests([&] { return command.run(arguments); });
}

int dispatch(std::vector<std::string> words, const std::vector<Command>& commands) {
  if (words.size() > 1 && words[0] == "--verbose") std::swap(words[0], words[1]);
  if (words.empty()) {
    std::cerr << overview(commands);
    return 2;
  }
  const std::string name = words[0];
  words.erase(words.begin());
  if (name == "--help" || name == "-h" || name == "help") {
    std::cout << overview(commands);
    return 0;
  }
  if (name == "--version") {
    const std::string_view libtorch = libtorch_build();
    fmt::print("trainhost {} (plugin ABI {}.{}, LibTorch {})\n", TRAINHOST_VERSION, TH_ABI_MAJOR,
               TH_ABI_MINOR, libtorch.substr(libtorch.find('=') + 1));
    return 0;
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == name) return parse_and_run(command, words);
    names.emplace_back(command.name);
  }
  if (find_helper(name)) exec_helper(name, words);
  refuse("there is no command '{}'. {}", name, suggestion(name, names));
}

// LibTorch takes a tenth of a second to deregister its operators at exit. That can only be skipped
// together with every library's finalisers, which a third party's plugin or a profiler may need.
void skip_finalisers_at_exit() {
#ifndef __SANITIZE_ADDRESS__  // The check for leaks is one of them.
  const auto leave = [](int code, void* /*unused*/) {
    if (!Library::are_all_bundled() || std::getenv("LD_PRELOAD") != nullptr) return;
    std::fflush(nullptr);
    std::_Exit(code);
  };
  on_exit(leave, nullptr);
#endif
}

}  // namespace

std::vector<std::string> Arguments::all(const std::string& flag) const {
  return has(flag) ? flags.at(flag) : std::vector<std::string>();
}

std::optional<std::string> Arguments::text(const std::string& flag) const {
  return has(flag) ? std::optional(flags.at(flag).at(0)) : std::nullopt;
}

std::vector<std::string> Arguments::words_with(const std::vector<std::string>& others) const {
  std::vector<std::string> words;
  for (const auto& [flag, values] : flags) {
    if (values.empty()) words.push_back("--" + flag);
    for (const std::string& value : values) words.insert(words.end(), {"--" + flag, value});
  }
  words.emplace_back("--");
  words.insert(words.end(), others.begin(), others.end());
  return words;
}

std::optional<int64_t> Arguments::integer(const std::string& flag, int64_t lowest,
                                          int64_t highest) const {
  return parse_number(*this, flag, lowest, highest);
}

std::optional<double> Arguments::number(const std::string& flag, double lowest,
                                        double highest) const {
  return parse_number(*this, flag, lowest, highest);
}

std::vector<Command> all_commands() {
  return {run_command(),        check_command(),     eval_command(),
          generate_command(),   chat_command(),      predict_command(),
          tokenize_command(),   judge_command(),     extract_functions_command(),
          make_tests_command(), export_command(),    report_command(),
          download_command(),   bench_command(),     plugins_command(),
          schema_command(),     completion_command()};
}

int run_command_line(const std::vector<std::string>& words, const std::vector<Command>& commands) {
  skip_finalisers_at_exit();
  reserve_standard_streams();
  std::signal(SIGXFSZ, SIG_IGN);  // A write beyond the limit on file size then fails by name.
  tune_process();
  name_crashes("");
  try {
    int code = 0;
    th::check(th::guard([&] { code = dispatch(words, commands); }));
    flush_stdout();
    return had_late_failure() ? 1 : code;
  } catch (const th::Error& error) {
    print_error(error.what());
    return error.code() == TH_ERROR_INPUT ? 2 : 1;
  }
}

int run_as_helper(Command command, CommandFunction run, std::vector<std::string> words) {
  command.run = run;
  words.insert(words.begin(), command.name);
  return run_command_line(words, {command});
}

}  // namespace trainhost
