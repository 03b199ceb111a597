#pragma once

#include <trainhost/plugin.hpp>

#include "common/http/client.hpp"
#include "loggers/json.hpp"

namespace loggers {

// The REST API of an MLflow tracking server, with the official client's variables and back-off.
// What asking again cannot mend is a th::InputError.
class MlflowServer {
 public:
  // It does not connect.
  explicit MlflowServer(const th::Host& host);

  // Null if there is no such thing. `call` is as in "experiments/get-by-name?experiment_name=a".
  Json find(const std::string& call);
  Json post(const std::string& call, const Json& body);

  // The URL of a run's artifact_uri. Empty if that is a store such as S3, and no HTTP server.
  std::string artifacts_url(const std::string& uri) const;
  void upload(const std::string& url, std::string contents, int retries);

 private:
  http::Response send(http::Request request, int retries);
  Json answer_in(const http::Response& response, std::string_view call) const;

  th::Host host_;
  std::string url_;
  http::Address address_;
  http::Client client_;
  int max_retries_;
  bool has_answered_ = false;
};

}  // namespace loggers
