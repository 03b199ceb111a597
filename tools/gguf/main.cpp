// Converts a folder that `trainhost export` has just written into a GGUF file. It is a program of
// its own so that a build without ggml leaves only this out.
#include "host/cli/command.hpp"
#include "host/support/machine.hpp"
#include "host/tensor/runtime.hpp"
#include "tools/gguf/model.hpp"
#include "tools/gguf/tokenizer.hpp"

namespace {

int convert(const trainhost::Arguments& arguments) {
  const std::map<std::string, ggml_type> types{{"fp32", GGML_TYPE_F32},
                                               {"bf16", GGML_TYPE_BF16},
                                               {"fp16", GGML_TYPE_F16},
                                               {"q8_0", GGML_TYPE_Q8_0},
                                               {"q4_0", GGML_TYPE_Q4_0}};
  gguf::Precision precision{types.at(arguments.text("dtype").value_or("fp32"))};
  if (const auto name = arguments.text("quantize")) precision.quantized = types.at(*name);
  trainhost::start_tensor_runtime(trainhost::cores_for_one_of(1), false);

  const trainhost::fs::path folder = arguments.operands[0];
  const huggingface::Files files = huggingface::read_files(folder);
  const trainhost::SavedTensors weights({folder / "model.safetensors"});
  gguf::Writer writer(precision);
  gguf::add_model(huggingface::object_in(files, huggingface::kModelFile), weights, writer);
  gguf::add_tokenizer(files, writer);
  writer.write(arguments.operands[1]);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const trainhost::Command command{
      .name = "export-gguf",
      .operands = "FOLDER FILE",
      .summary = "The last step of trainhost export RUN OUT.gguf",
      .flags = {{"dtype", "TYPE", "As for export"}, {"quantize", "TYPE", "As for export"}},
      .min_operands = 2,
      .max_operands = 2};
  return trainhost::run_as_helper(command, convert, {argv + 1, argv + argc});
}
