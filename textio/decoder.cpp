#include <fmt/format.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <array>
#include <textio/byte_stream.hpp>

namespace textio {
namespace {

class Decoder : public ByteStream {
 public:
  explicit Decoder(Stream source) : source_(std::move(source)) {}

  // Text before a fault is given first, so that the fault is reported with its own line.
  bool append_to(std::string& text) override {
    const size_t before = text.size();
    while (text.size() == before && !has_ended_ && fault_.empty()) {
      std::string bytes;
      has_ended_ = !source_->append_to(bytes);
      if (converter_.isNull()) open_converter(bytes);
      convert(bytes, text);
    }
    if (text.size() == before && !fault_.empty()) throw StreamError(fault_);
    return text.size() > before;
  }

 private:
  void open_converter(std::string& start) {
    constexpr size_t kLongestMark = 4;
    // A short first line must not wait for a second, which a person may not have typed yet.
    while (start.size() < kLongestMark && start.find('\n') == std::string::npos &&
           source_->append_to(start)) {
    }
    UErrorCode status = U_ZERO_ERROR;
    const char* marked = ucnv_detectUnicodeSignature(
        start.data(), static_cast<int32_t>(start.size()), nullptr, &status);
    if (marked != nullptr) encoding_ = marked;
    converter_.adoptInstead(ucnv_open(encoding_, &status));
    ucnv_setToUCallBack(converter_.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr,
                        &status);
    if (U_FAILURE(status) != 0) throw StreamError(u_errorName(status));
  }

  void convert(std::string_view bytes, std::string& text) {
    // There is room for a character that the last chunk left unfinished, too.
    units_.resize(bytes.size() + 2);
    char16_t* end = units_.data();
    const char* next = bytes.data();
    UErrorCode status = U_ZERO_ERROR;
    ucnv_toUnicode(converter_.getAlias(), &end, end + units_.size(), &next, next + bytes.size(),
                   nullptr, static_cast<UBool>(has_ended_), &status);
    const size_t before = text.size();
    icu::UnicodeString(0, units_.data(), static_cast<int32_t>(end - units_.data()))
        .toUTF8String(text);

    const std::string_view added = std::string_view(text).substr(before);
    const size_t line_feed = added.rfind('\n');
    line_bytes_ = line_feed == std::string_view::npos ? line_bytes_ + added.size()
                                                      : added.size() - line_feed - 1;
    if (U_FAILURE(status) != 0) fault_ = describe_fault();
  }

  std::string describe_fault() const {
    std::array<char, 32> invalid{};
    auto size = static_cast<int8_t>(invalid.size());
    UErrorCode status = U_ZERO_ERROR;
    ucnv_getInvalidChars(converter_.getAlias(), invalid.data(), &size, &status);
    return fmt::format("invalid {} at byte {} of the line (0x{:02X}); save the file as UTF-8",
                       encoding_, line_bytes_ + 1, static_cast<unsigned char>(invalid[0]));
  }

  Stream source_;
  const char* encoding_ = "UTF-8";
  icu::LocalUConverterPointer converter_;
  std::u16string units_;
  size_t line_bytes_ = 0;
  bool has_ended_ = false;
  std::string fault_;
};

}  // namespace

Stream decode(Stream bytes) { return std::make_unique<Decoder>(std::move(bytes)); }

}  // namespace textio
