// The options `keep` and `replace`, which mlm and denoising share.
#pragma once

#include <trainhost/task.hpp>

#include "tasks/library/noise.hpp"

namespace tasks {

constexpr th_option keep_option(const char* fallback) {
  return th::option("keep", TH_OPTION_FLOAT, fallback,
                    "Share of the chosen tokens that stay as they are, in place of <mask>",
                    "[0, 1]", TH_OPTION_MUTABLE);
}

constexpr th_option replace_option(const char* fallback) {
  return th::option("replace", TH_OPTION_FLOAT, fallback,
                    "Share of the chosen tokens that become a random token, in place of <mask>",
                    "[0, 1]", TH_OPTION_MUTABLE);
}

// Reads those options, and adds <mask> to the vocabulary.
inline TokenMasker declare_masker(const th::Host& host, const th::TaskSetup& setup) {
  const TokenMasker masker{.mask = setup.add_token(TH_TOKEN_MASK),
                           .keep = host.get<double>("keep"),
                           .replace = host.get<double>("replace"),
                           .vocabulary = setup.predictor().tokenizer_size()};
  if (masker.keep + masker.replace > 1) {
    throw th::OptionError("replace", "and `keep` add up to more than 1");
  }
  return masker;
}

}  // namespace tasks
