// trainhost report
#include <fmt/format.h>

#include "host/cli/command.hpp"
#include "host/support/messages.hpp"
#include "tools/report/page.hpp"

namespace trainhost::report {
namespace {

int write(const Arguments& arguments) {
  const std::string html = page(read_histories(arguments.operands));
  const std::string output = arguments.text("output").value_or("report.html");
  if (output == "-") {
    fmt::print("{}", html);
  } else {
    if (fs::exists(output) && !output.ends_with(".html")) {
      refuse("{} exists, and is no .html file to replace", output);
    }
    write_atomically(fs::absolute(output), html);
    note("wrote {}", output);
  }
  return 0;
}

}  // namespace
}  // namespace trainhost::report

int main(int argc, char** argv) {
  trainhost::Command command = trainhost::report_command();
  command.run = trainhost::report::write;
  std::vector<std::string> words(argv, argv + argc);
  words[0] = command.name;
  return trainhost::run_command_line(words, {command});
}
