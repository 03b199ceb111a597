// The commands whose work a helper does. They are declared here for the help and for completion.
#include "host/cli/command.hpp"
#include "host/support/helpers.hpp"

namespace trainhost {

Command report_command() {
  return {"report",
          "RUN...",
          "Writes one self-contained HTML page of the runs' curves, samples and settings",
          {{"output", "FILE", "Where to write it (report.html); - is stdout"}},
          [](const Arguments& arguments) -> int {
            become_helper("report", arguments.words_with(arguments.operands));
          },
          1,
          SIZE_MAX};
}

Command download_command() {
  return {"download",
          "ORG/NAME[@REVISION]",
          "Fetches a model from the Hugging Face Hub into its cache, and prints the folder",
          {{"no-weights", nullptr, "Fetch only the config and the tokenizer"},
           {"commit", "HASH", "Take the revision to be this commit, as an earlier download found"}},
          [](const Arguments& arguments) -> int {
            become_helper("download", arguments.words_with(arguments.operands));
          }};
}

}  // namespace trainhost
