#include "loggers/mlflow_server.hpp"

#include <fmt/format.h>

#include <boost/property_tree/ini_parser.hpp>
#include <chrono>
#include <filesystem>
#include <thread>
#include <trainhost/limits.hpp>

#include "common/environment.hpp"

namespace loggers {
namespace {

constexpr const char* kApi = "/api/2.0/mlflow/";
constexpr const char* kArtifactsApi = "/api/2.0/mlflow-artifacts/artifacts";
constexpr double kLongestBackoffSeconds = 120;
constexpr size_t kReasonBytes = 300;

std::string tracking_url(const th::Host& host) {
  std::string url = host.find<std::string>("url").value_or(env::get("MLFLOW_TRACKING_URI"));
  if (url.empty()) throw th::OptionError("url", "must be set, or else MLFLOW_TRACKING_URI");
  while (url.ends_with('/')) url.pop_back();
  return url;
}

http::Address checked_address(const std::string& url, bool is_in_config) {
  const std::optional<http::Address> address = http::parse(url);
  if (!address || address->has_query) {
    throw th::OptionError("url",
                          fmt::format("{}must be a server's http or https URL, with no query",
                                      is_in_config ? "" : "is unset, so MLFLOW_TRACKING_URI "));
  }
  if (is_in_config && address->has_credentials) {
    throw th::OptionError("url",
                          "must hold no credentials. Set MLFLOW_TRACKING_USERNAME and "
                          "MLFLOW_TRACKING_PASSWORD.");
  }
  return *address;
}

http::Credentials stored_credentials() {
  boost::property_tree::iptree file;
  const std::string path = env::get("HOME") + "/.mlflow/credentials";
  if (std::filesystem::is_regular_file(path)) boost::property_tree::read_ini(path, file);
  const std::string user =
      env::get("MLFLOW_TRACKING_USERNAME", file.get("mlflow.mlflow_tracking_username", ""));
  const std::string password =
      env::get("MLFLOW_TRACKING_PASSWORD", file.get("mlflow.mlflow_tracking_password", ""));
  if (!user.empty() && !password.empty()) return {user, password};
  return {.token = env::get("MLFLOW_TRACKING_TOKEN")};
}

http::Options client_options() {
  return {.stall_seconds = env::get_number("MLFLOW_HTTP_REQUEST_TIMEOUT", 120),
          .credentials = stored_credentials(),
          .verifies_server = !env::get_flag("MLFLOW_TRACKING_INSECURE_TLS"),
          .trusted_certificates = env::get("MLFLOW_TRACKING_SERVER_CERT_PATH"),
          .client_certificate = env::get("MLFLOW_TRACKING_CLIENT_CERT_PATH")};
}

// The first retry is immediate. The others wait twice the factor, four times, and so on.
double backoff_seconds(int retry, const http::Response& response) {
  if (response.retry_after_seconds > 0 &&
      env::get_flag("MLFLOW_HTTP_RESPECT_RETRY_AFTER_HEADER", true)) {
    return response.retry_after_seconds;
  }
  const double factor = env::get_number("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", 2);
  return retry == 0 ? 0 : std::min(std::ldexp(factor, retry), kLongestBackoffSeconds);
}

std::string field_of(const http::Response& response, const char* name) {
  const Json error = th::parse_json<Json>(response.body);
  return error.contains(name) && error[name].is_string() ? error[name].get<std::string>() : "";
}

std::string reason_for(const http::Response& response) {
  std::string reason = field_of(response, "message");
  if (reason.empty() && !response.body.starts_with('<')) reason = response.body;  // Not a web page.
  reason.resize(std::min({reason.size(), reason.find('\n'), kReasonBytes}));
  if (response.status == 403 && reason.find("Host header") != std::string::npos) {
    return reason + "; add this address to the server's --allowed-hosts";
  }
  if (response.status == 401 || response.status == 403) {
    return reason + (reason.empty() ? "" : "; ") +
           "check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and _PASSWORD";
  }
  return reason.empty() ? "that is no answer of MLflow's" : reason;
}

}  // namespace

MlflowServer::MlflowServer(const th::Host& host)
    : host_(host),
      url_(tracking_url(host)),
      address_(checked_address(url_, host.find<std::string>("url").has_value())),
      client_(client_options()),
      max_retries_(static_cast<int>(
          std::min(env::get_number("MLFLOW_HTTP_REQUEST_MAX_RETRIES", 7), 100.0))) {}

Json MlflowServer::find(const std::string& call) {
  const http::Response response = send({.url = url_ + kApi + call}, max_retries_);
  if (field_of(response, "error_code") == "RESOURCE_DOES_NOT_EXIST") return {};
  return parse_response(response, call);
}

Json MlflowServer::post(const std::string& call, const Json& body) {
  const http::Response response =
      send({"POST", url_ + kApi + call, {"Content-Type: application/json"}, json_text(body)},
           max_retries_);
  if (field_of(response, "error_code") == "RESOURCE_ALREADY_EXISTS") {
    throw std::runtime_error(fmt::format("{}: another run got there first", call));
  }
  return parse_response(response, call);
}

std::string MlflowServer::artifacts_url(const std::string& uri) const {
  if (http::parse(uri)) return uri;
  constexpr std::string_view kScheme = "mlflow-artifacts:";
  if (!uri.starts_with(kScheme)) return "";
  std::string path = uri.substr(kScheme.size());
  std::string server;
  if (path.starts_with("//")) {
    const size_t end = std::min(path.find('/', 2), path.size());
    server = path.substr(2, end - 2);
    path.erase(0, end);
  }
  const std::string base =
      server.empty() || server == address_.server
          ? url_
          : address_.scheme + "://" + server + (address_.path == "/" ? "" : address_.path);
  return base + kArtifactsApi + http::percent_encoded(path);
}

void MlflowServer::upload(const std::string& url, std::string contents, int retries) {
  const http::Response response =
      send({"PUT", url, {"Content-Type: text/plain"}, std::move(contents)},
           std::min(retries, max_retries_));
  if (!response.is_success()) parse_response(response, "an upload");
}

// Retries only if the server has responded before. Otherwise it throws, and the host's queue
// retries for as long as the run lasts, without delaying the run's end.
http::Response MlflowServer::send(http::Request request, int retries) {
  request.follows = [](const auto&... /*unused*/) {
    return env::get_flag("MLFLOW_ALLOW_HTTP_REDIRECTS", true);
  };
  if (const std::string workspace = env::get("MLFLOW_WORKSPACE"); !workspace.empty()) {
    request.headers.push_back("X-MLFLOW-WORKSPACE: " + workspace);
  }
  for (int retry = 0;; ++retry) {
    http::Response response;
    std::string failure;
    try {
      response = client_.send(request);
      has_responded_ = true;
      if (!response.is_transient() || retry == retries) return response;
      failure = fmt::format("{} answered with HTTP {}", address_.server, response.status);
    } catch (const http::NetworkError& error) {
      if (!has_responded_ || retry == retries) throw;
      failure = error.what();
    }
    const double seconds = backoff_seconds(retry, response);
    if (seconds > 0) host_.note(fmt::format("{}; trying again in {} s", failure, seconds));
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
}

Json MlflowServer::parse_response(const http::Response& response, std::string_view call) const {
  Json parsed = th::parse_json<Json>(response.body.empty() ? "{}" : response.body);
  if (response.status == 200 && parsed.is_object()) return parsed;
  const std::string message = fmt::format("{} answered {} with HTTP {}: {}", address_.server, call,
                                          response.status, reason_for(response));
  const bool is_retryable = response.is_transient() || response.status >= 500;
  throw th::Error(is_retryable ? TH_ERROR_FAILED : TH_ERROR_INPUT, message);
}

}  // namespace loggers
