// The model `exported`: a PyTorch module from torch.export.save, run one operator at a time.
#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <fmt/format.h>
#include <trainhost/random.h>
#include <trainhost/state_dict.h>

#include <trainhost/model.hpp>
#include <trainhost/native.hpp>

#include "models/exported/interpreter.hpp"
#include "models/exported/probe.hpp"
#include "models/exported/rectangles.hpp"
#include "models/exported/roles.hpp"
#include "models/operations/operations.hpp"
#include "models/operations/tensors.hpp"

namespace exported {
namespace {

// Blames the file for whatever goes wrong in `read`.
auto from_file(const auto& read) {
  const auto refuse = [](std::string_view problem, std::string_view cause) {
    return th::OptionError("file",
                           fmt::format("{}: {}", problem, cause.substr(0, cause.find('\n'))));
  };
  try {
    return read();
  } catch (const Json::exception& error) {
    throw refuse("is damaged", error.what());
  } catch (const std::exception& error) {
    throw refuse("cannot be trained", error.what());
  }
}

int32_t context_of(const th::Host& host, const Axis& time) {
  const int64_t most = std::clamp<int64_t>(time.most.value_or(INT64_MAX), 0, 1 << 24);
  const std::optional<int64_t> given = host.find<int64_t>("context");
  if (!given && !time.most) {
    throw th::OptionError("context",
                          "must be set, since the export puts no limit on the time axis");
  }
  const int64_t context = given.value_or(most);
  if (context > most || context < std::max<int64_t>(time.least, 2)) {
    throw th::OptionError(
        "context", fmt::format("is {}, and the export allows {} to {}", context, time.least, most));
  }
  return static_cast<int32_t>(context);
}

void seed_dropout(at::Device device, uint64_t seed) {
  at::Generator generator = at::globalContext().defaultGenerator(device);
  const std::scoped_lock lock(generator.mutex());
  generator.set_current_seed(seed);
}

bool fits_float32(const at::Tensor& tensor) {
  return tensor.is_floating_point() ||
         (!tensor.is_complex() && tensor.to(at::kFloat).type_as(tensor).equal(tensor));
}

class ExportedModel {
 public:
  explicit ExportedModel(const th::Host& host)
      : host_(host),
        archive_(from_file([&] { return Archive(host.get<std::string>("file")); })),
        graph_(from_file([&] { return Graph(archive_); })),
        chain_(graph_),
        context_(context_of(host, graph_.time)),
        behaviour_(from_file([&] { return probe(archive_, graph_, chain_, context_); })) {}

  void describe(th_model_info& info) const {
    info.abilities = behaviour_.is_causal ? TH_MODEL_CAUSAL : TH_MODEL_BIDIRECTIONAL;
    info.context = context_;
    info.width = static_cast<int32_t>(behaviour_.width);
    info.block_count = static_cast<int32_t>(chain_.blocks.size());
    // As if autograd kept every result that is not a view.
    for (ValueId id = 0; id < graph_.values.size(); ++id) {
      const bool is_kept = graph_.values[id].base == id && (!chain_.head || id != graph_.output);
      if (is_kept) info.activations_per_token += graph_.values[id].width;
    }
  }

  void declare(const th_model_setup& setup) {
    vocab_size_ = setup.vocab_size;
    if (vocab_size_ > behaviour_.vocab_size) {
      throw th::OptionError("file",
                            fmt::format("has logits for {} tokens, and the vocabulary has {}",
                                        behaviour_.vocab_size, vocab_size_));
    }
    // Padding explains some spare logits. So many mean that it was trained on other token ids.
    if (4 * int64_t{vocab_size_} < behaviour_.vocab_size && origin() != TH_ORIGIN_RANDOM) {
      throw th::OptionError(
          "file", fmt::format("seems to be trained for {} tokens, and the vocabulary has only {}. "
                              "Give the run its tokenizer: [tokenizer] with plugin = 'huggingface' "
                              "and file = the folder that save_pretrained writes",
                              behaviour_.vocab_size, vocab_size_));
    }
    for (size_t index = 0; index < graph_.state.size(); ++index) {
      if (graph_.state[index].is_parameter) declare_parameter(index, setup.parameters);
    }
    if (declared_.empty()) throw th::OptionError("file", "has no parameters");
    declare_buffers(setup.parameters);
  }

  void bind(const std::vector<th::Tensor>& parameters) {
    state_.assign(graph_.state.size(), {});
    for (size_t i = 0; i < parameters.size(); ++i)
      state_[declared_.at(i)] = th::unwrap(parameters[i]);
    const at::Tensor first = th::unwrap(parameters.at(0));
    autocast_ = first.element_size() == 2 ? std::optional(first.scalar_type()) : std::nullopt;
    for (size_t index = 0; index < state_.size(); ++index) {
      if (state_[index].defined()) continue;
      state_[index] = archive_.read(graph_.state[index].stored).to(first.device());
    }
    if (!chain_.head) return;
    const at::Tensor& weight = state_[chain_.head->weight];
    head_operations_ = &models::operations_for(weight.device(), weight.scalar_type(),
                                               std::bind_front(&th::Host::warn, &host_));
  }

  // Between blocks, a value has a row for each cell of the rectangles.
  std::vector<th::Tensor> forward(int32_t index, const th_batch& batch,
                                  const std::vector<th::Tensor>& inputs) const {
    const Block& block = chain_.blocks.at(index);
    const th_pack& pack = *th_output_pack(&batch);
    const Rectangles rectangles(pack, graph_, behaviour_.ignores_padding);
    const auto select = [&](const at::Tensor& rows, const std::vector<int64_t>& indices) {
      return rectangles.is_pack() ? rows
                                  : rows.index_select(0, models::upload(indices, rows.device()));
    };
    const at::Tensor ids = select(th::unwrap(th_packed_column_named(&pack, TH_TOKENS)->tensor),
                                  rectangles.tokens_of_cells);

    std::vector<std::vector<at::Tensor>> parts(block.outputs.size());
    for (int64_t first = 0; const auto& [rows, length, key] : rectangles.all) {
      const auto own = [&](const at::Tensor& cells) {
        return cells.narrow(0, first, rows * length).unflatten(0, {rows, length});
      };
      std::vector<at::Tensor> own_inputs;
      for (const th::Tensor& input : inputs) own_inputs.push_back(own(th::unwrap(input)));
      seed_dropout(ids.device(), th_random(key, index));
      const std::vector<at::Tensor> results =
          run_block(graph_, block, own(ids), state_, own_inputs, {batch.training != 0, autocast_});
      for (size_t i = 0; i < results.size(); ++i) parts[i].push_back(results[i].flatten(0, 1));
      first += rows * length;
    }

    const bool is_last = &block == &chain_.blocks.back();
    std::vector<th::Tensor> outputs;
    for (const std::vector<at::Tensor>& each : parts) {
      const at::Tensor cells = each.size() == 1 ? each[0] : at::cat(each);
      outputs.push_back(
          th::wrap(is_last ? select(cells, rectangles.cells_of_tokens).to(at::kFloat) : cells));
    }
    return outputs;
  }

  // Without those that pad the vocabulary, which must never be generated.
  th::Tensor logits(const th_head_input& input) const {
    const at::Tensor hidden = th::unwrap(input.hidden).contiguous();
    return th::wrap(chain_.head
                        ? head_operations_->logits(hidden, first_rows(*chain_.head, vocab_size_))
                        : hidden.narrow(1, 0, vocab_size_));
  }

  th::Tensor log_probs(const th_head_input& input) const {
    const at::Tensor labels = th::unwrap(input.labels).contiguous();
    if (!chain_.head)
      return th::wrap(
          th::unwrap(logits(input)).log_softmax(1).gather(1, labels.unsqueeze(1)).squeeze(1));
    return th::wrap(head_operations_->log_probs(th::unwrap(input.hidden).contiguous(),
                                                {first_rows(*chain_.head, vocab_size_)}, labels));
  }

  // It counts the spare logits too, as PyTorch would. Untrained, they would be sampled in Python.
  th::Tensor loss(const th_head_input& input, double smoothing, double scale) const {
    if (!chain_.head) {
      return th::call("cross_entropy_loss", th::Tensor::share(input.hidden),
                      th::Tensor::share(input.labels),
                      th::keyword("reduction", int64_t{at::Reduction::Sum}),
                      th::keyword("label_smoothing", smoothing))
          .call("mul.Scalar", scale);
    }
    const at::Tensor labels = th::unwrap(input.labels).contiguous();
    return th::wrap(head_operations_->loss(
        th::unwrap(input.hidden).contiguous(), {first_rows(*chain_.head, behaviour_.vocab_size)},
        labels, smoothing, labels.new_full(labels.sizes(), scale, at::kDouble)));
  }

  th::Tensor initial_value(const std::string& name) const {
    const auto is_it = [&](const State& each) {
      return !each.names.empty() && each.names[0] == name;
    };
    const auto found = std::ranges::find_if(graph_.state, is_it);
    return found == graph_.state.end() ? th::Tensor()
                                       : th::wrap(archive_.read(found->stored).to(at::kFloat));
  }

  th_origin origin() const { return origin_of(archive_, graph_, chain_); }

  void write_state_dict(const th_weight_sink& sink) const {
    for (size_t index = 0; index < state_.size(); ++index) {
      const State& each = graph_.state[index];
      if (each.names.empty()) continue;
      const th::Tensor values =
          th::wrap(state_[index].detach().view(each.stored.sizes).to(at::kFloat));
      for (const std::string& name : each.names)
        th::check(sink.write(sink.context, name.c_str(), values.get()));
    }
  }

 private:
  // Once for each block that uses it.
  void declare_parameter(size_t index, const th_parameter_sink& sink) {
    const auto last = static_cast<int32_t>(chain_.blocks.size()) - 1;
    const bool is_in_head =
        chain_.head && (chain_.head->weight == index || chain_.head->bias == index);
    std::vector<int32_t> users;
    for (int32_t block = 0; block <= last; ++block) {
      const bool is_used = std::ranges::count(chain_.blocks[block].state, index) > 0;
      if (is_used || (block == last && (is_in_head || users.empty()))) users.push_back(block);
    }
    const State& state = graph_.state[index];
    th::Parameter parameter{state.names[0], state.stored.sizes, role_of(graph_, chain_, index)};
    if (parameter.shape.empty() || parameter.shape.size() > TH_MAX_RANK) {
      parameter.shape = {c10::multiply_integers(parameter.shape)};
    }
    parameter.is_frozen = state.is_parameter && !state.stored.requires_grad;
    for (const int32_t block : users) {
      parameter.block = block;
      if (block != users.front()) {
        parameter.tied_to = state.names[0];
        parameter.name = fmt::format("{} in block {}", state.names[0], block);
      }
      th::add_parameter(sink, parameter);
      declared_.push_back(index);
    }
  }

  // The persistent ones go with the weights, as in a state_dict, since they may be random.
  void declare_buffers(const th_parameter_sink& sink) {
    for (size_t index = 0; index < graph_.state.size(); ++index) {
      const State& each = graph_.state[index];
      if (each.is_parameter || each.names.empty()) continue;
      const at::Tensor values = archive_.read(each.stored);
      if (!fits_float32(values)) {
        throw th::OptionError(
            "file", fmt::format("has the buffer '{}', which float32 cannot hold. Register it with "
                                "persistent=False",
                                each.names[0]));
      }
      // A mask of infinities stays in the file, since an average of the weights would make it NaN.
      if (values.numel() > 0 && values.isfinite().all().item<bool>())
        declare_parameter(index, sink);
    }
  }

  models::Affine first_rows(const LinearHead& head, int64_t count) const {
    const auto rows = [&](const std::optional<size_t>& index) {
      if (!index) return at::Tensor();
      const at::Tensor& all = state_[*index];
      return all.size(0) == count ? all : all.narrow(0, 0, count);
    };
    return {rows(head.weight), rows(head.bias)};
  }

  th::Host host_;
  Archive archive_;
  Graph graph_;
  Chain chain_;
  int32_t context_;
  Behaviour behaviour_;

  // `declare` and `bind` set the rest.
  int32_t vocab_size_ = 0;
  // For each declared parameter, its index in Graph::state.
  std::vector<size_t> declared_;
  std::vector<at::Tensor> state_;
  std::optional<at::ScalarType> autocast_;
  const models::Operations* head_operations_ = nullptr;
};

constexpr th_state_dict kStateDict{
    sizeof(th_state_dict),
    [](void* instance, const char* name, th_tensor** weight) {
      return th::guard(
          [&] { *weight = static_cast<ExportedModel*>(instance)->initial_value(name).release(); });
    },
    [](void* instance, const th_weight_sink* weights) {
      return th::guard([&] { static_cast<ExportedModel*>(instance)->write_state_dict(*weights); });
    },
    [](void* instance, th_origin* origin) {
      return th::guard([&] { *origin = static_cast<ExportedModel*>(instance)->origin(); });
    }};

th_plugin exported_plugin() {
  th_plugin plugin = th::model<ExportedModel>({
      .name = "exported",
      .summary = "A PyTorch module from torch.export.save, which maps input_ids to logits",
      .options = {th::option("file", TH_OPTION_PATH, nullptr, "The .pt2 file", nullptr,
                             TH_OPTION_REQUIRED),
                  th::option("context", TH_OPTION_INT, nullptr,
                             "The longest sequence; by default the export's limit",
                             "[2, 16777216]")},
      .libtorch = TH_LIBTORCH_BUILD,
  });
  static const auto standard_extension = plugin.extension;
  plugin.extension = [](const char* id) -> const void* {
    return std::string_view(id) == TH_STATE_DICT ? &kStateDict : standard_extension(id);
  };
  return plugin;
}

}  // namespace
}  // namespace exported

TH_EXPORT(exported::exported_plugin())
