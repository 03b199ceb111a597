#include "host/support/secrets.hpp"

#include <catch2/catch_test_macros.hpp>

namespace trainhost {

TEST_CASE("a URL loses its secrets and nothing else") {
  for (const auto& [text, expected] : std::initializer_list<std::pair<const char*, const char*>>{
           {"https://me:pw@host:80/a@b", "https://***@host:80/a@b"},
           {"https://ghp_abc@host", "https://***@host"},
           {"redis://:p@ss@[::1]:6379/0", "redis://***@[::1]:6379/0"},
           {"postgres://me:pa/s#s@host/db", "postgres://***@host/db"},
           {"http://h/?format=text&API_Key=abc&n=1", "http://h/?format=text&API_Key=***&n=1"},
           {"s3://b/f?X-Amz-Signature=a%2F", "s3://b/f?X-Amz-Signature=***"},
           {"http://h/?x=9f86d081884c7d65", "http://h/?x=***"},
           {"http://h/?9f86d081884c7d65", "http://h/?***"},
           {"http://h/hooks/T01/9f86d081884C7d659a2fEaa0/", "http://h/hooks/T01/***/"},
           {"http://h/#access_token=abc", "http://h/#access_token=***"},
           {"http://h/?to=http://me:pw@g", "http://h/?to=***"},
           {"http://a:b@h,http://c:d@g", "http://***@h,http://***@g"},
           {"cannot read /home/https:/me:pw@h/f", "cannot read /home/https:/***@h/f"},
           {"was 'http://h?token=a', not \"http://h?sig=b\".",
            "was 'http://h?token=***', not \"http://h?sig=***\"."},
       }) {
    CHECK(redact_urls(text) == expected);
    CHECK(redact_urls(expected) == expected);
    CHECK(has_redacted_url(expected));
    CHECK_FALSE(has_redacted_url(text));
  }
  for (const char* text : {"hf:org/name@main", "mail me@host?key=1", "http://[::1]:80/a@b", "***",
                           "http://h/federate?match[]=up&model=Qwen2.5-7B-Instruct", "http://"}) {
    CHECK(redact_urls(text) == text);
    CHECK_FALSE(has_redacted_url(text));
  }
}

TEST_CASE("secrets are found at any depth of a config") {
  const Json config = Json::parse(R"({"a": [1, {"http://u@h": ["http://u@h"]}, [], {}]})");
  CHECK(redact_urls_in(config).dump() == R"({"a":[1,{"http://***@h":["http://***@h"]},[],{}]})");
}

}  // namespace trainhost
