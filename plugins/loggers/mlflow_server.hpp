#pragma once

#include <trainhost/plugin.hpp>

#include "http/client.hpp"
#include "loggers/json.hpp"

namespace loggers {

// The REST API of an MLflow tracking server. What asking again cannot mend is a th::InputError.
class MlflowServer {
 public:
  // From the option `url` and MLflow's own environment variables. It does not connect.
  explicit MlflowServer(const th::Host& host);

  // Null if there is no such thing. `call` is as in "experiments/get-by-name?experiment_name=a".
  Json find(const std::string& call);
  Json post(const std::string& call, const Json& body);
  // Into the artifact store that the server keeps.
  void upload(const std::string& path, std::string contents);

 private:
  Json answer_in(const http::Response& response, std::string_view call) const;

  std::string url_;
  std::string name_;
  http::Client client_;
};

}  // namespace loggers
