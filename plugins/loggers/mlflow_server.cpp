#include "loggers/mlflow_server.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace loggers {
namespace {

constexpr double kTimeoutSeconds = 60;
constexpr const char* kApi = "/api/2.0/mlflow/";

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string field_of(const http::Response& response, const char* name) {
  const Json error = Json::parse(response.body, nullptr, false);
  return error.contains(name) && error[name].is_string() ? error[name].get<std::string>() : "";
}

}  // namespace

MlflowServer::MlflowServer(const th::Host& host) : client_(kTimeoutSeconds) {
  const std::optional<std::string> written = host.find<std::string>("url");
  url_ = written.value_or(environment("MLFLOW_TRACKING_URI"));
  if (url_.empty()) throw th::OptionError("url", "must be set, or else MLFLOW_TRACKING_URI");
  const std::optional<http::Address> address = http::parse(url_);
  if (!address || address->has_query) {
    throw th::OptionError("url",
                          fmt::format("{}must be a server's http or https URL, with no query",
                                      written ? "" : "is unset, so MLFLOW_TRACKING_URI "));
  }
  if (written && address->has_credentials) {
    throw th::OptionError("url",
                          "must hold no credentials, since the config is saved and logged. Set "
                          "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD.");
  }
  name_ = address->server;
  while (url_.ends_with('/')) url_.pop_back();

  if (const std::string user = environment("MLFLOW_TRACKING_USERNAME"); !user.empty()) {
    client_.use_password(user, environment("MLFLOW_TRACKING_PASSWORD"));
  } else if (const std::string token = environment("MLFLOW_TRACKING_TOKEN"); !token.empty()) {
    client_.use_token(token);
  }
}

Json MlflowServer::find(const std::string& call) {
  const http::Response response = client_.send({.url = url_ + kApi + call});
  if (field_of(response, "error_code") == "RESOURCE_DOES_NOT_EXIST") return {};
  return answer_in(response, call);
}

Json MlflowServer::post(const std::string& call, const Json& body) {
  const http::Response response = client_.send(
      {"POST", url_ + kApi + call, {"Content-Type: application/json"}, json_text(body)});
  if (field_of(response, "error_code") == "RESOURCE_ALREADY_EXISTS") {
    throw std::runtime_error(fmt::format("{}: another run got there first", call));
  }
  return answer_in(response, call);
}

void MlflowServer::upload(const std::string& path, std::string contents) {
  const std::string url =
      url_ + "/api/2.0/mlflow-artifacts/artifacts/" + http::percent_encoded(path);
  const http::Response response =
      client_.send({"PUT", url, {"Content-Type: text/plain"}, std::move(contents)});
  // Success has no body to read.
  if (response.status != 200) answer_in(response, path);
}

Json MlflowServer::answer_in(const http::Response& response, std::string_view call) const {
  Json answer = Json::parse(response.body, nullptr, false);
  if (response.status == 200 && answer.is_object()) return answer;
  std::string reason = field_of(response, "message").substr(0, 300);
  if (response.status == 401 || response.status == 403) {
    reason = "check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and _PASSWORD";
  } else if (reason.empty()) {
    reason = "that is no answer of MLflow's";
  }
  const std::string message =
      fmt::format("{} answered {} with HTTP {}: {}", name_, call, response.status, reason);
  const bool may_pass = response.status >= 500 || response.status == 408 || response.status == 429;
  throw th::Error(may_pass ? TH_ERROR_FAILED : TH_ERROR_INPUT, message);
}

}  // namespace loggers
