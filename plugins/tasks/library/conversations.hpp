// Conversations as sequences whose labels are the assistant's turns.
#pragma once

#include "tasks/library/sequence.hpp"

namespace tasks {

inline constexpr th_option conversation_length_option =
    th::option("length", TH_OPTION_INT, nullptr,
               "The most tokens in a conversation; by default the model's context, or at most 4096 "
               "after model.init",
               "[1, 16777216]");

// That option's value.
size_t conversation_length(const th::Host& host, const th::TaskSetup& setup);

// Each token is predicted from those before it, if its byte of `loss_mask` is not 0.
th::Sequence masked_sequence(const th::Predictor& predictor, std::string_view language,
                             th::TokenSpan tokens, std::string_view loss_mask);

// Emits a record's column "messages", cut after the last answer that fits into `length` tokens.
void emit_conversation(const th::Predictor& predictor, const th::Request& request,
                       const th::TaskOutput& output, size_t record, size_t length);

// Refuses a model with an encoder, which would be left out, and one without a decoder.
void require_decoder_alone(const th::TaskSetup& setup, th_task_info& info);

}  // namespace tasks
