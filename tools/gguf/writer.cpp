#include "tools/gguf/writer.hpp"

#include <map>

#include "host/support/error.hpp"
#include "host/tensor/runtime.hpp"

namespace gguf {
namespace {

// The values of llama.cpp's llama_ftype.
uint32_t file_type(ggml_type type) {
  const std::map<ggml_type, uint32_t> types{{GGML_TYPE_F32, 0},
                                            {GGML_TYPE_F16, 1},
                                            {GGML_TYPE_Q4_0, 2},
                                            {GGML_TYPE_Q8_0, 7},
                                            {GGML_TYPE_BF16, 32}};
  return types.at(type);
}

std::string encoded(const th::Tensor& values, ggml_type type) {
  const th::Shape shape = values.shape();
  const int64_t columns = shape.at(shape.size() - 1);
  const int64_t rows = values.size() / columns;
  std::string bytes(ggml_row_size(type, columns) * rows, '\0');
  trainhost::parallel_for(rows, 64, [&](int64_t begin, int64_t end) {
    ggml_quantize_chunk(type, values.elements<float>().data(), bytes.data(), begin * columns,
                        end - begin, columns, nullptr);
  });
  return bytes;
}

}  // namespace

Writer::Writer(Precision precision) : precision_(precision), metadata_(gguf_init_empty()) {
  set_count("general.file_type", file_type(precision.quantized.value_or(precision.floats)));
  set_count("general.quantization_version", GGML_QNT_VERSION);
}

void Writer::set_text(const std::string& key, const std::string& value) {
  gguf_set_val_str(metadata_.get(), key.c_str(), value.c_str());
}

void Writer::set_count(const std::string& key, uint32_t value) {
  gguf_set_val_u32(metadata_.get(), key.c_str(), value);
}

void Writer::set_number(const std::string& key, double value) {
  gguf_set_val_f32(metadata_.get(), key.c_str(), static_cast<float>(value));
}

void Writer::set_flag(const std::string& key, bool value) {
  gguf_set_val_bool(metadata_.get(), key.c_str(), value);
}

void Writer::set_list(const std::string& key, const std::vector<std::string>& values) {
  std::vector<const char*> texts(values.size());
  std::ranges::transform(values, texts.begin(), &std::string::c_str);
  gguf_set_arr_str(metadata_.get(), key.c_str(), texts.data(), texts.size());
}

void Writer::set_list(const std::string& key, std::span<const int32_t> values) {
  gguf_set_arr_data(metadata_.get(), key.c_str(), GGUF_TYPE_INT32, values.data(), values.size());
}

void Writer::set_list(const std::string& key, std::span<const float> values) {
  gguf_set_arr_data(metadata_.get(), key.c_str(), GGUF_TYPE_FLOAT32, values.data(), values.size());
}

ggml_type Writer::type_for(const th::Shape& shape, Use use) const {
  if (use == Use::kExact || shape.size() < 2) return GGML_TYPE_F32;
  if (!precision_.quantized || shape.back() % ggml_blck_size(*precision_.quantized) != 0) {
    return precision_.floats;
  }
  // Four bits in the embeddings and the head cost more quality than anywhere else.
  return use == Use::kByToken ? GGML_TYPE_Q8_0 : *precision_.quantized;
}

void Writer::add_tensor(const std::string& name, const th::Shape& shape, Use use,
                        std::function<th::Tensor()> read) {
  const ggml_type type = type_for(shape, use);
  const th::Shape extents(shape.rbegin(), shape.rend());
  const ggml_context_ptr scratch(
      ggml_init({.mem_size = ggml_tensor_overhead(), .mem_buffer = nullptr, .no_alloc = true}));
  ggml_tensor* description =
      ggml_new_tensor(scratch.get(), type, static_cast<int>(extents.size()), extents.data());
  gguf_add_tensor(metadata_.get(), ggml_set_name(description, name.c_str()));
  tensors_.push_back({name, type, std::move(read)});
}

void Writer::write(const trainhost::fs::path& path) const {
  const trainhost::File file = trainhost::File::create(path);
  std::string header(gguf_get_meta_size(metadata_.get()), '\0');
  gguf_get_meta_data(metadata_.get(), header.data());
  file.write(header);
  for (const auto& [name, type, read] : tensors_) {
    std::string bytes = encoded(read().call("contiguous"), type);
    if (!ggml_validate_row_data(type, bytes.data(), bytes.size())) {
      trainhost::refuse("{} has values that are not finite in {}", name, ggml_type_name(type));
    }
    bytes.resize(GGML_PAD(bytes.size(), gguf_get_alignment(metadata_.get())));
    file.write(bytes);
  }
  file.sync();
}

}  // namespace gguf
