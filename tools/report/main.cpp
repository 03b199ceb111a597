// trainhost report
#include <fmt/format.h>

#include "host/cli/command.hpp"
#include "host/support/messages.hpp"
#include "tools/report/page.hpp"

namespace trainhost::report {
namespace {

bool is_report(const fs::path& path) {
  if (!fs::is_regular_file(path) || path.extension() != ".html") return false;
  const std::string text = read_file(path);
  return text.empty() || text.find(" - trainhost report</title>") != std::string::npos;
}

int write(const Arguments& arguments) {
  const std::string html = page(read_histories(arguments.operands));
  const std::string output = arguments.text("output").value_or("report.html");
  if (output == "-") {
    fmt::print("{}", html);
  } else {
    if (fs::exists(output) && !is_report(output)) {
      refuse("{} exists, and is no report to replace. Name another file with --output.", output);
    }
    write_atomically(fs::absolute(output), html);
    note("wrote {}", output);
  }
  return 0;
}

}  // namespace
}  // namespace trainhost::report

int main(int argc, char** argv) {
  return trainhost::run_as_helper(trainhost::report_command(), trainhost::report::write,
                                  {argv + 1, argv + argc});
}
