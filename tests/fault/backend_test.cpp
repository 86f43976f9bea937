#include <set>

#include "support/workspace.hpp"

namespace sf::test {
namespace {

class Backend : public testing::Test {
 protected:
  Backend() { storage_->prepare(); }

  bool publish(const std::string& name, std::string_view bytes) {
    const auto upload = storage_->upload();
    upload->write(0, bytes);
    return upload->publish(name);
  }

  Workspace workspace_;
  std::shared_ptr<Storage> storage_ = open_storage(workspace_.data());
};

TEST_F(Backend, ANameIsTakenOnce) {
  EXPECT_TRUE(publish("a/b", "first"));
  EXPECT_FALSE(publish("a/b", "second"));
  EXPECT_EQ(storage_->read_start("a/b", 100), "first");
}

TEST_F(Backend, OneOfManyCreatorsWins) {
  std::vector<std::future<bool>> creators;
  creators.reserve(8);
  for (int at = 0; at < 8; ++at)
    creators.push_back(std::async(std::launch::async, [&, at] { return publish("contested", concat(at)); }));
  std::string winners;
  for (size_t at = 0; at < creators.size(); ++at) winners += creators[at].get() ? concat(at) : "";
  EXPECT_EQ(storage_->read_start("contested", 100), winners);
}

TEST_F(Backend, RangesEndWithTheObject) {
  publish("object", "0123456789");
  std::string bytes(6, ' ');
  EXPECT_EQ(storage_->read("object", 7, bytes.data(), bytes.size()), 3U);
  EXPECT_EQ(bytes, "789   ");
  EXPECT_EQ(storage_->read("object", 10, bytes.data(), bytes.size()), 0U);
  EXPECT_THROW(storage_->read_exactly("object", 7, bytes.data(), bytes.size()), DamageError);
  EXPECT_EQ(storage_->find("object").value_or(ObjectInfo{}).size, 10U);
}

TEST_F(Backend, AbsenceIsDefinite) {
  const auto dropped = storage_->upload();
  dropped->write(0, "never published");
  char byte = 0;
  EXPECT_THROW(storage_->read("absent", 0, &byte, 1), MissingError);
  EXPECT_FALSE(storage_->find("absent"));
  EXPECT_TRUE(storage_->list("absent").empty());
  EXPECT_NO_THROW(storage_->remove("absent"));
}

TEST_F(Backend, ListingsHaveEveryNameAsItWasGiven) {
  const std::set<std::string> names{"a b+c", "deep/er/%41&=?#", "\xc3\xa9<x>"};
  for (const std::string& name : names) publish("folder/" + name, name);
  publish("folder2/other", "");
  std::set<std::string> listed;
  for (const ObjectInfo& object : storage_->list("folder")) {
    listed.insert(object.name);
    EXPECT_EQ(storage_->read_start("folder/" + object.name, 100), object.name);
  }
  EXPECT_EQ(listed, names);
}

}  // namespace
}  // namespace sf::test
