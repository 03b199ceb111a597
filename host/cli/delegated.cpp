// The commands that a helper program in tools/ carries out. The host has only their flags, for the
// help and for shell completion.
#include "host/cli/command.hpp"
#include "host/support/error.hpp"
#include "host/support/helpers.hpp"

namespace trainhost {
namespace {

constexpr const char* kPluginsUsage =
    "list | show [KIND] NAME | show LIBRARY.so | new KIND NAME | verify LIBRARY.so";

int plugins(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  if (words[0] == "verify" && words.size() == 2) {
    exec_helper("plugins-verify", arguments.words_with({fs::absolute(words[1])}));
  }
  for (const auto& [flag, values] : arguments.flags) {
    if (flag != "verbose") refuse("--{} is only for trainhost plugins verify LIBRARY.so", flag);
  }
  if ((words[0] == "list" && words.size() == 1) || (words[0] == "show" && words.size() > 1)) {
    exec_helper("plugins-show", arguments.words_with(words));
  }
  if (words[0] == "new" && words.size() == 3) exec_helper("plugins-new", {words[1], words[2]});
  refuse("the usage is: trainhost plugins {}", kPluginsUsage);
}

}  // namespace

Command plugins_command() {
  return {"plugins",
          kPluginsUsage,
          "Lists the plugins, prints one's options, starts a new one, or tests one",
          {{"config", "EXP.toml", "For verify: a small experiment that uses the plugin"},
           {"set", "KEY=VALUE", "For verify: change a key of the experiment", true},
           {"timeout", "SECONDS", "For verify: when a run of four steps counts as hung (60)"}},
          plugins,
          1,
          3};
}

Command judge_command() {
  return {"judge",
          "--runner NAME PROBLEMS",
          "Runs unit tests on samples, or on the problems' own solutions",
          {{"runner", "NAME", "The runner: python, cpp, java, or a [runner.NAME] of --config"},
           {"samples", "FILE", "JSON lines with task_id and completion"},
           {"k", "K,...", "Which pass@k to give; by default 1, 10 and 100, as samples allow", true},
           {"tokenized", nullptr, "The samples are in CodeGen's tokenised form"},
           {"jobs", "N", "Tests to run at once"},
           {"timeout", "SECONDS", "The time for one sample's tests"},
           {"config", "EXP.toml", "A config whose [runner] tables apply"},
           kSetFlag,
           kTrustFlag}};
}

Command extract_functions_command() {
  return {"extract-functions",
          "PATH... --out FOLDER",
          "Writes the functions in Python, C++ and Java sources as JSON lines",
          {{"out", "FOLDER", "Where to write train.jsonl, valid.jsonl and test.jsonl"},
           {"held-out", "SHARE", "The share of the files for valid, and again for test (0.05)"}},
          kRunsHelper,
          1,
          SIZE_MAX};
}

Command make_tests_command() {
  return {"make-tests",
          "FUNCTIONS... --out FILE",
          "Makes unit tests for extracted functions, and scores them by mutation",
          {{"out", "FILE", "Where to write them, as JSON lines for the code dataset"},
           {"inputs", "N", "The most inputs to try for one function (1000)"},
           {"seed", "N", "The seed of those inputs (0)"},
           {"jobs", "N", "Functions to work on at once"},
           {"set", "KEY=VALUE", "Change a runner's option, such as runner.cpp.compiler", true}},
          kRunsHelper,
          1,
          SIZE_MAX};
}

Command export_command() {
  return {"export",
          "RUN OUT",
          "Writes a folder for Hugging Face's transformers or peft, or OUT.gguf for llama.cpp",
          {{"adapter", nullptr, "Write only the LoRA adapters, as peft saves them"},
           {"base", "MODEL", "For --adapter: a folder or hf:ORG/NAME; by default model.init"},
           {"dtype", "TYPE", "fp32 (the default), bf16 or fp16"},
           {"quantize", "TYPE", "For OUT.gguf: q8_0 or q4_0"},
           {"average", "N", "Average the last N checkpoints, up to the one that is chosen"},
           kCheckpointFlag,
           kTrustFlag},
          kRunsHelper,
          2,
          2};
}

Command bench_command() {
  return {"bench",
          "EXP.toml",
          "Times a few steps, prints the result as JSON, and appends it to a CSV file",
          {{"steps", "N", "Steps to time (10)"},
           {"warmup", "N", "Steps before those (3)"},
           {"csv", "FILE", "By default bench.csv"},
           kSetFlag,
           kTrustFlag,
           kNprocFlag}};
}

Command schema_command() {
  return {"schema",
          "",
          "Prints the config's JSON Schema, for editors",
          {{"markdown", nullptr, "Print it as a reference for people"}},
          kRunsHelper,
          0,
          0};
}

Command report_command() {
  return {"report",
          "RUN...",
          "Writes one self-contained HTML page of the runs' curves, samples and settings",
          {{"output", "FILE", "Where to write it (report.html); - is stdout"}},
          kRunsHelper,
          1,
          SIZE_MAX};
}

Command download_command() {
  return {
      "download",
      "ORG/NAME[@REVISION]",
      "Fetches a model from the Hugging Face Hub into its cache, and prints the folder",
      {{"no-weights", nullptr, "Fetch only the config and the tokenizer"},
       {"commit", "HASH", "Take the revision to be this commit, as an earlier download found"}}};
}

}  // namespace trainhost
