#include <unicode/normalizer2.h>

#include <stdexcept>
#include <textio/names.hpp>

namespace textio {

std::string fold_case(std::string_view name) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getNFKCCasefoldInstance(status);
  if (normalizer == nullptr) throw std::runtime_error(u_errorName(status));
  std::string folded;
  normalizer->normalize(icu::UnicodeString::fromUTF8(name), status).toUTF8String(folded);
  return folded;
}

}  // namespace textio
