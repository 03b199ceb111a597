// Knowledge distillation (Hinton et al., 2015): match a teacher's distribution over each next
// token.
#include "tasks/library/conversations.hpp"
#include "tasks/library/logits.hpp"
#include "tasks/library/reference.hpp"

namespace {

// A value of ATen's `reduction`.
constexpr int kSum = 2;

// A batch's sequences as examples again, for another model to run.
std::vector<th::Example> examples_in(const th_pack& pack) {
  std::vector<th::Example> examples;
  for (size_t i = 0; i < pack.sequence_count; ++i) {
    const auto column = [&](const char* name) {
      const auto* all = static_cast<const int32_t*>(th_packed_column_named(&pack, name)->data);
      return th::Tokens(all + pack.offsets[i], all + pack.offsets[i + 1]);
    };
    examples.push_back({{{.tokens = column(TH_TOKENS),
                          .labels = column(TH_LABELS),
                          .languages = column(TH_LANGUAGES)}}});
  }
  return examples;
}

class Distillation {
 public:
  static constexpr const char* kDataDefaults = "chat = true";

  explicit Distillation(const th::Host& host)
      : host_(host),
        temperature_(host.get<double>("temperature")),
        label_weight_(host.get<th::Knots>("label_weight")) {}

  void declare(const th::TaskSetup& setup, th_task_info& info) {
    student_ = setup.predictor();
    tasks::require_decoder_alone(setup, info);
    info.flags = TH_TASK_PURE;
    info.columns = "messages text";
    setup.add_measure("kl", false);
    setup.add_measure("cross_entropy", false);
    if (setup.is_inference_only()) return;
    const th::Predictor teacher = setup.frozen(host_.get<std::string>("teacher"));
    teacher_ = {setup, teacher, "teacher"};
    shared_tokens_ = student_.vocab_size();
    length_ = std::min(tasks::conversation_length(host_, setup), teacher_.context());
  }

  void prepare(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      if (request[i].has("messages.loss_mask")) {
        tasks::emit_conversation(student_, request, output, i, length_);
      } else {
        emit_document(request, output, i);
      }
    }
  }

  th::Tensor loss(const th::Forward& student) const {
    teacher_.infer(examples_in(*student.batch().causal), [&](const th::Forward& teacher) {
      for (const tasks::LabelChunk chunk : tasks::label_chunks(student, student_)) {
        student.add_loss(loss_of(chunk, student, teacher));
      }
    });
    return th::Tensor::zeros({});
  }

 private:
  // A long document is split into several sequences.
  void emit_document(const th::Request& request, const th::TaskOutput& output,
                     size_t record) const {
    th::Tokens tokens = student_.prompt(request[record].integers(TH_COLUMN_TEXT));
    tokens.push_back(student_.end_token());
    for (size_t start = 0; start + 1 < tokens.size(); start += length_) {
      const th::TokenSpan part =
          th::TokenSpan(tokens).subspan(start, std::min(length_ + 1, tokens.size() - start));
      output.example(record, {{th::next_token_sequence(part)}});
    }
  }

  th::Tensor loss_of(tasks::LabelChunk chunk, const th::Forward& student,
                     const th::Forward& teacher) const {
    const auto shared = [&](const th::Tensor& all) {
      return all.shape()[1] == shared_tokens_ ? all : all.call("narrow", 1, 0, shared_tokens_);
    };
    const auto softened = [&](const th::Tensor& logits) {
      return (temperature_ == 1 ? logits : logits.call("div.Scalar", temperature_))
          .call("log_softmax.int", 1);
    };
    // Another task may have given the student more tokens, and the teacher may have others.
    const th::Tensor logits = student.logits(chunk.of(student.rows()));
    const th::Tensor own = softened(logits);
    const th::Tensor target = softened(shared(teacher.logits(chunk.of(teacher.rows()))));
    const th::Tensor kl =
        th::call("kl_div", shared(own), target, kSum, th::keyword("log_target", true));
    const th::Tensor cross_entropy =
        tasks::at_labels(temperature_ == 1 ? own : logits.call("log_softmax.int", 1), student,
                         chunk)
            .call("sum")
            .call("neg");
    student.measure("kl", kl, static_cast<double>(chunk.size));
    student.measure("cross_entropy", cross_entropy, static_cast<double>(chunk.size));

    // The square keeps the gradient's size the same at any temperature.
    const double weight = label_weight_.at(student.step());
    const th::Tensor soft = kl.call("mul.Scalar", (1 - weight) * temperature_ * temperature_);
    return weight == 0 ? soft
                       : soft.call("add.Tensor", cross_entropy, th::keyword("alpha", weight));
  }

  th::Host host_;
  double temperature_;
  th::Knots label_weight_;
  th::Predictor student_;
  tasks::Reference teacher_;
  int64_t shared_tokens_ = 0;
  size_t length_ = 0;
};

}  // namespace

TH_EXPORT(th::task<Distillation>({
    .name = "distillation",
    .summary = "Knowledge distillation: matches a frozen teacher's distribution over each token",
    .options =
        {
            th::option("teacher", TH_OPTION_STRING, "'teacher'", "A [frozen] table's name"),
            th::option("temperature", TH_OPTION_FLOAT, "1", "Both models' logits are divided by it",
                       "(0, 1000]", TH_OPTION_MUTABLE),
            th::option("label_weight", TH_OPTION_KNOTS, "0",
                       "The share of the loss that is the cross-entropy of the data's own tokens",
                       "[0, 1]", TH_OPTION_MUTABLE),
            tasks::conversation_length_option,
        },
}))
