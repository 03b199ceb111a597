// A dataset reads a file format; the host finds the files, tokenises, splits and shuffles. This one
// reads SubRip subtitles: cues of a number, a time and some text, with blank lines between them.
#include <fstream>
#include <trainhost/dataset.hpp>

namespace {

class Dataset {
 public:
  explicit Dataset(const th::Host& host) : keeps_sounds_(host.get<bool>("sounds")) {}

  void read(th::Files files, const th::RecordSink& sink) const {
    for (const th_file& file : files) read_cues(file.path, sink);
  }

 private:
  void read_cues(const std::string& path, const th::RecordSink& sink) const {
    std::ifstream file(path);
    if (!file) throw th::InputError("cannot read " + path);
    std::string line;
    int64_t number = 0;
    const auto has_next_line = [&] {
      ++number;
      if (!std::getline(file, line)) return false;
      if (line.ends_with('\r')) line.pop_back();
      return true;
    };
    while (has_next_line()) {
      if (line.empty()) continue;
      if (!has_next_line() || line.find("-->") == std::string::npos) {
        throw th::InputError(path + ":" + std::to_string(number) + ": expected a cue's times");
      }
      std::string text;
      while (has_next_line() && !line.empty()) text += (text.empty() ? "" : " ") + line;
      if (keeps_sounds_ || !text.starts_with('[')) {
        sink.add({th::text_column("text", text)});
      } else {
        sink.skip("sound");  // Nothing is left out without a count.
      }
    }
  }

  bool keeps_sounds_;
};

}  // namespace

TH_EXPORT(th::dataset<Dataset>({
    .name = "@NAME@",
    .summary = "SubRip subtitles, with a record for each cue",
    .options = {th::option("sounds", TH_OPTION_BOOL, "false", "Keep cues such as [thunder]")},
}))
