// A GGUF file, written through ggml's library with one tensor in memory at a time.
#pragma once

#include <ggml-cpp.h>

#include <functional>
#include <span>
#include <trainhost/tensor.hpp>

#include "host/support/files.hpp"

namespace gguf {

// How a file stores its matrices. Vectors are always fp32.
struct Precision {
  ggml_type floats = GGML_TYPE_F32;
  // For the matrices whose rows are whole blocks.
  std::optional<ggml_type> quantized{};
};

class Writer {
 public:
  // What a tensor is for, which limits how coarsely it is stored.
  enum class Use { kExact, kByToken, kMatrix };

  explicit Writer(Precision precision);

  void set_text(const std::string& key, const std::string& value);
  void set_count(const std::string& key, uint32_t value);
  void set_number(const std::string& key, double value);
  void set_flag(const std::string& key, bool value);
  void set_list(const std::string& key, const std::vector<std::string>& values);
  void set_list(const std::string& key, std::span<const int32_t> values);
  void set_list(const std::string& key, std::span<const float> values);

  // `shape` is in PyTorch's order. `read` is called when the file is written.
  void add_tensor(const std::string& name, const th::Shape& shape, Use use,
                  std::function<th::Tensor()> read);

  void write(const trainhost::fs::path& path) const;

 private:
  struct Entry {
    std::string name;
    ggml_type type;
    std::function<th::Tensor()> read;
  };

  ggml_type type_for(const th::Shape& shape, Use use) const;

  Precision precision_;
  gguf_context_ptr metadata_;
  std::vector<Entry> tensors_;
};

}  // namespace gguf
