#include "tools/export/form.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "host/config/tables.hpp"
#include "host/support/error.hpp"

namespace trainhost {
namespace {

// The place of the flag's value among `choices`, or 0 without the flag.
size_t choice(const Arguments& arguments, const char* flag,
              const std::vector<std::string>& choices) {
  const std::string value = arguments.text(flag).value_or(choices[0]);
  const auto found = std::ranges::find(choices, value);
  if (found == choices.end())
    refuse("--{} is one of {}, not '{}'", flag, fmt::join(choices, ", "), value);
  return found - choices.begin();
}

}  // namespace

ExportForm::ExportForm(const Arguments& arguments)
    : destination(resolve_path(".", arguments.operands[1])),
      dtype(std::array<th_dtype, 3>{TH_F32, TH_BF16, TH_F16}.at(
          choice(arguments, "dtype", {"fp32", "bf16", "fp16"}))),
      base(arguments.text("base")) {
  choice(arguments, "quantize", {"q8_0", "q4_0"});
  if (boost::iends_with(destination.string(), ".gguf")) kind = Kind::kGguf;
  if (arguments.has("quantize") && kind != Kind::kGguf) {
    refuse("--quantize is for a GGUF file, whose name must end in .gguf");
  }
  if (arguments.has("adapter")) {
    if (kind == Kind::kGguf)
      refuse("--adapter writes a folder, and a GGUF file has the adapters merged");
    if (arguments.integer("average", 1) > 1)
      refuse("--average merges the adapters, so it does not go with --adapter");
    kind = Kind::kAdapter;
  }
  if (base && kind != Kind::kAdapter) refuse("--base is only for --adapter");
  if (base && !base->starts_with(kHubPrefix)) base = resolve_path(".", *base);

  const bool is_empty_folder = fs::is_directory(destination) && fs::is_empty(destination);
  if (fs::exists(fs::symlink_status(destination)) && (kind == Kind::kGguf || !is_empty_folder)) {
    refuse("{} exists already. Remove it, or name another {}.", destination,
           kind == Kind::kGguf ? "file" : "folder");
  }
}

}  // namespace trainhost
