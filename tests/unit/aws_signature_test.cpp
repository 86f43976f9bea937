#include "storage/aws_signature.hpp"

#include <gtest/gtest.h>

#include "storage/url.hpp"

namespace sf::test {
namespace {

/// Signs with the keys and at the time of the examples in Amazon's S3 reference.
std::vector<std::string> signed_as_example(std::string_view url, std::vector<std::string> headers = {}) {
  const AwsCredentials example{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  return signature_headers({.url = std::string{url}, .headers = std::move(headers)}, example, "us-east-1",
                           1'369'353'600);
}

std::string example_signature(std::string_view target) {
  const std::string header =
      signed_as_example(concat("https://examplebucket.s3.amazonaws.com", target)).back();
  return header.substr(header.rfind('=') + 1);
}

TEST(AwsSignature, AgreesWithAmazonsExampleOfARange) {
  const std::vector<std::string> expected{
      "Host: examplebucket.s3.amazonaws.com",
      "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
      "x-amz-date: 20130524T000000Z",
      "Authorization: AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
      "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
      "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"};
  EXPECT_EQ(signed_as_example("https://examplebucket.s3.amazonaws.com/test.txt", {"Range: bytes=0-9"}),
            expected);
}

TEST(AwsSignature, AgreesWithAmazonsExamplesOfQueries) {
  EXPECT_EQ(example_signature("/?lifecycle"),
            "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
  for (const char* target : {"/?max-keys=2&prefix=J", "/?prefix=J&max-keys=2"})
    EXPECT_EQ(example_signature(target), "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

TEST(AwsSignature, NamesAPortUnlessItIsTheSchemesOwn) {
  EXPECT_EQ(signed_as_example("https://host:443/a").front(), "Host: host");
  EXPECT_EQ(signed_as_example("http://[::1]:80/a").front(), "Host: [::1]");
  EXPECT_EQ(signed_as_example("http://host:443/a").front(), "Host: host:443");
  EXPECT_EQ(signed_as_example("http://host:8080/a").front(), "Host: host:8080");
}

TEST(Url, EncodesAllButTheUnreservedAndDecodesOnlyWholeEscapes) {
  EXPECT_EQ(url_encode("aZ9-_.~ +%=/\xc3\xa9", false), "aZ9-_.~%20%2B%25%3D%2F%C3%A9");
  EXPECT_EQ(url_encode("a/b", true), "a/b");
  EXPECT_EQ(url_decode("%c3%A9+%2g%%41%4"), "\xc3\xa9+%2g%A%4");
}

}  // namespace
}  // namespace sf::test
