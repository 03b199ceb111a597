// A model of transformers', and the steps that copy its parts into a GGUF file.
#pragma once

#include <set>

#include "common/huggingface/json.hpp"
#include "host/checkpoint/safetensors.hpp"
#include "tools/gguf/writer.hpp"

namespace gguf {

using huggingface::Json;

class Source {
 public:
  // Changes a tensor's values or their order, but not its shape.
  using Transform = std::function<th::Tensor(const th::Tensor&)>;

  // `weights` must outlive the writer. `architecture` is llama.cpp's name for the family.
  Source(Json config, const trainhost::SavedTensors& weights, std::string architecture,
         Writer& writer);

  // Null if config.json lacks the key.
  const Json& operator[](const char* key) const { return huggingface::member(config_, key); }
  // Refuses the value that config.json has for `key`.
  [[noreturn]] void refuse(const char* key) const;

  // These set one of the architecture's own keys, such as "block_count".
  void set_count(const char* key, uint32_t value) const { writer_->set_count(own(key), value); }
  void set_number(const char* key, double value) const { writer_->set_number(own(key), value); }
  void set_flag(const char* key, bool value) const { writer_->set_flag(own(key), value); }
  void set_text(const char* key, const char* value) const { writer_->set_text(own(key), value); }

  bool has(const std::string& module) const {
    return weights_->entries().contains(module + ".weight");
  }

  // Copies a module's weight, and its bias if it has one.
  void copy(const std::string& module, const std::string& name, const Transform& transform = {});
  // The same for GPT-2's layers, whose matrices are [inputs, outputs].
  void copy_transposed(const std::string& module, const std::string& name);
  void add_vector(const std::string& name, const std::vector<float>& values) const;

  // Refuses a model that has a tensor which nothing has copied.
  void check_all_copied() const;

 private:
  std::string own(const char* key) const { return architecture_ + "." + key; }
  void copy_tensor(const std::string& stored, const std::string& name, const th::Shape& shape,
                   const Transform& transform);

  Json config_;
  const trainhost::SavedTensors* weights_;
  std::string architecture_;
  Writer* writer_;
  std::set<std::string> copied_;
};

}  // namespace gguf
