#include <unicode/unistr.h>

#include <textio/names.hpp>

namespace textio {

std::string fold_case(std::string_view name) {
  std::string folded;
  icu::UnicodeString::fromUTF8(name).foldCase().toUTF8String(folded);
  return folded;
}

}  // namespace textio
