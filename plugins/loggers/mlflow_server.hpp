#pragma once

#include <trainhost/plugin.hpp>

#include "common/http/client.hpp"
#include "loggers/json.hpp"

namespace loggers {

// The REST API of an MLflow tracking server, with the official client's environment variables and
// back-off. An error that a retry cannot fix has the code TH_ERROR_INPUT.
class MlflowServer {
 public:
  // The constructor makes no request.
  explicit MlflowServer(const th::Host& host);

  // A GET request, such as "experiments/get-by-name?experiment_name=a". Returns null if the
  // resource does not exist.
  Json find(const std::string& call);
  Json post(const std::string& call, const Json& body);

  // The URL of a run's artifact_uri. Empty if that is a store such as S3, and no HTTP server.
  std::string artifacts_url(const std::string& uri) const;
  void upload(const std::string& url, std::string contents, int retries);

 private:
  http::Response send(http::Request request, int retries);
  Json parse_response(const http::Response& response, std::string_view call) const;

  th::Host host_;
  std::string url_;
  http::Address address_;
  http::Client client_;
  int max_retries_;
  bool has_responded_ = false;
};

}  // namespace loggers
