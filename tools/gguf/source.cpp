#include "tools/gguf/source.hpp"

#include "host/support/error.hpp"

namespace gguf {

Source::Source(Json config, const trainhost::SavedTensors& weights, std::string architecture,
               Writer& writer)
    : config_(std::move(config)),
      weights_(&weights),
      architecture_(std::move(architecture)),
      writer_(&writer) {
  writer.set_text("general.architecture", architecture_);
}

void Source::refuse(const char* key) const {
  trainhost::refuse("llama.cpp's {} cannot follow this model's {} = {}", architecture_, key,
                    (*this)[key].dump());
}

void Source::copy(const std::string& module, const std::string& name, const Transform& transform) {
  for (const char* leaf : {".weight", ".bias"}) {
    const auto found = weights_->entries().find(module + leaf);
    if (found != weights_->entries().end()) {
      copy_tensor(found->first, name + leaf, found->second.shape, transform);
    }
  }
}

void Source::copy_transposed(const std::string& module, const std::string& name) {
  const th::Shape& shape = weights_->entries().at(module + ".weight").shape;
  copy_tensor(module + ".weight", name + ".weight", {shape[1], shape[0]},
              [](const th::Tensor& matrix) { return matrix.call("t"); });
  copy_tensor(module + ".bias", name + ".bias", {shape[1]}, {});
}

void Source::copy_tensor(const std::string& stored, const std::string& name, const th::Shape& shape,
                         const Transform& transform) {
  Writer::Use use = Writer::Use::kMatrix;
  if (name == "token_embd.weight" || name == "output.weight") use = Writer::Use::kByToken;
  if (name == "position_embd.weight") use = Writer::Use::kExact;
  writer_->add_tensor(name, shape, use, [weights = weights_, stored, transform] {
    return transform ? transform(weights->whole(stored)) : weights->whole(stored);
  });
  copied_.insert(stored);
}

void Source::add_vector(const std::string& name, const std::vector<float>& values) const {
  writer_->add_tensor(name + ".weight", {std::ssize(values)}, Writer::Use::kExact,
                      [values] { return th::Tensor::of(values); });
}

void Source::check_all_copied() const {
  for (const auto& [name, entry] : weights_->entries()) {
    if (!copied_.contains(name)) {
      trainhost::refuse("llama.cpp's {} has no place for {}", architecture_, name);
    }
  }
}

}  // namespace gguf
