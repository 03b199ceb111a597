// Reads the pages of Prometheus exporters, such as DCGM's and node_exporter.
#include <cstdlib>
#include <trainhost/monitor.hpp>

#include "common/http/client.hpp"
#include "common/unicode.hpp"

namespace {

using Strings = std::vector<std::string>;

constexpr uint32_t kMutableList = TH_OPTION_LIST | TH_OPTION_MUTABLE;

// The length of the name and labels that a line starts with. Labels may hold any character.
size_t series_length(std::string_view line) {
  size_t at = std::min(line.find_first_of("{ \t"), line.size());
  const size_t next = line.find_first_not_of(" \t", at);
  if (next == std::string_view::npos || line[next] != '{') return at;
  bool in_quotes = false;
  for (at = next; at < line.size(); ++at) {
    if (line[at] == '\\') {
      ++at;
    } else if (line[at] == '"') {
      in_quotes = !in_quotes;
    } else if (line[at] == '}' && !in_quotes) {
      return at + 1;
    }
  }
  return line.size();
}

// Parses the first word of `rest` as a number. A time stamp or an exemplar may follow it.
std::optional<double> value_in(std::string_view rest) {
  const std::vector<std::string_view> words = unicode::words(rest);
  if (words.empty()) return std::nullopt;
  const std::string_view word = words[0].substr(words[0].starts_with('+') ? 1 : 0);
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

http::Options client_options(const th::Host& host) {
  const auto timeout = host.get<double>("timeout_seconds");
  http::Options options{.stall_seconds = timeout, .total_seconds = timeout};
  if (const auto variable = host.find<std::string>("token_variable")) {
    const char* token = std::getenv(variable->c_str());
    if (token == nullptr) throw th::OptionError("token_variable", "names a variable that is unset");
    options.credentials.token = token;
  }
  return options;
}

class OpenMetrics {
 public:
  explicit OpenMetrics(const th::Host& host)
      : host_(host),
        client_(client_options(host)),
        prefixes_(host.get<Strings>("prefixes")),
        max_series_(host.get<size_t>("max_series")) {
    for (const std::string& url : host.get<Strings>("endpoints")) {
      const std::optional<http::Address> address = http::parse(url);
      if (!address) throw th::OptionError("endpoints", "must be URLs of http or https");
      if (address->has_credentials) {
        throw th::OptionError("endpoints", "must hold no credentials. Use token_variable.");
      }
      endpoints_.push_back({url, address->server + address->path});
    }
    if (endpoints_.empty()) throw th::OptionError("endpoints", "must list a URL");
  }

  // An endpoint that is down does not hide the others.
  void sample(const th::Readings& readings) {
    std::string failures;
    for (const Endpoint& endpoint : endpoints_) {
      try {
        scrape(endpoint, readings);
      } catch (const std::runtime_error& error) {
        failures += (failures.empty() ? "" : "; ") + std::string(error.what());
      }
    }
    if (!failures.empty()) throw std::runtime_error(failures);
  }

 private:
  struct Endpoint {
    std::string url;
    std::string name;
  };

  void scrape(const Endpoint& endpoint, const th::Readings& readings) {
    const http::Response page =
        client_.send({.url = endpoint.url, .headers = {"Accept: text/plain;version=0.0.4"}});
    if (page.status != 200) {
      throw std::runtime_error(endpoint.name + " answered with HTTP " +
                               std::to_string(page.status));
    }
    const std::string folder = endpoints_.size() > 1 ? endpoint.name + "/" : "";
    size_t kept = 0;
    for (std::string_view line : unicode::split(page.body, '\n')) {
      line = unicode::trimmed(line);
      if (line.empty() || line.starts_with('#')) continue;
      const std::string_view series = line.substr(0, series_length(line));
      const std::optional<double> value = value_in(line.substr(series.size()));
      if (!value || unicode::first_invalid_byte(series)) {
        throw std::runtime_error(endpoint.name +
                                 " has a line that is no metric: " + unicode::excerpt(line));
      }
      if (is_wanted(series) && ++kept <= max_series_) {
        readings.add(folder + std::string(series), *value);
      }
    }
    if (kept > max_series_ && !std::exchange(has_warned_, true)) {
      host_.warn(endpoint.name + " has " + std::to_string(kept) + " series, and only the first " +
                 std::to_string(max_series_) + " are kept. Narrow prefixes, or raise max_series.");
    }
  }

  bool is_wanted(std::string_view series) const {
    return prefixes_.empty() || std::ranges::any_of(prefixes_, [&](const std::string& prefix) {
             return series.starts_with(prefix);
           });
  }

  th::Host host_;
  http::Client client_;
  Strings prefixes_;
  size_t max_series_;
  std::vector<Endpoint> endpoints_;
  bool has_warned_ = false;
};

}  // namespace

TH_EXPORT(th::monitor<OpenMetrics>({
    .name = "openmetrics",
    .summary = "Reads the series of Prometheus exporters",
    .options =
        {
            th::option("endpoints", TH_OPTION_STRING, nullptr,
                       "The URLs of the pages to read; no other is ever asked", nullptr,
                       kMutableList | TH_OPTION_REQUIRED),
            th::option("prefixes", TH_OPTION_STRING, "[]",
                       "Keep only series that start with one of these; empty keeps all", nullptr,
                       kMutableList),
            th::option("max_series", TH_OPTION_INT, "500", "The most to keep of each endpoint",
                       "[1, 1e6]", TH_OPTION_MUTABLE),
            th::option("timeout_seconds", TH_OPTION_FLOAT, "4.0", "For each endpoint", "(0, 3600]",
                       TH_OPTION_MUTABLE),
            th::option("token_variable", TH_OPTION_STRING, nullptr,
                       "The environment variable that holds a bearer token", nullptr,
                       TH_OPTION_MUTABLE),
        },
}))
