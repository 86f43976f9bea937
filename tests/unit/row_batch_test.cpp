#include "bundle/row_batch.hpp"

#include "bundle/schema.hpp"
#include "support/workspace.hpp"

namespace sf::test {
namespace {

void add_rows(RowBatch& batch, size_t first, size_t end) {
  for (size_t number = first; number < end; ++number) batch.add() = {.path = concat(number), .born = {1}};
}

TEST(RowBatch, ShowsEveryRowToTheNextStatement) {
  Database database{""};
  database.script(concat(bundle_schema, "BEGIN"));
  RowBatch batch{database};
  size_t total = 0;
  for (const size_t count :
       {size_t{1}, RowBatch::page_size, RowBatch::page_size + 1, 3 * RowBatch::page_size + 70}) {
    add_rows(batch, total, total + count);
    total += count;
    batch.add({.first_id = {total}, .count = 1});
    EXPECT_EQ(database.value<size_t>("SELECT count(*) FROM nodes"), total);
    EXPECT_EQ(database.value<size_t>("SELECT max(first_id) FROM runs"), total);
  }
  Rows open = database.query("SELECT first_id FROM runs");
  for (; open.next(); total += RowBatch::page_size) add_rows(batch, total, total + RowBatch::page_size);
  EXPECT_EQ(database.value<size_t>("SELECT count(*) FROM nodes"), total);
}

TEST(RowBatch, LetsNothingCommitAfterARowHasFailed) {
  Database database{""};
  database.script(concat(bundle_schema, "BEGIN"));
  RowBatch batch{database};
  add_rows(batch, 0, 1);
  add_rows(batch, 0, RowBatch::page_size + 1);
  EXPECT_THROW(database.run("SELECT 1"), DamageError);
  EXPECT_THROW(database.script("COMMIT"), DamageError);
}

}  // namespace
}  // namespace sf::test
