#include "bundle/row_batch.hpp"

namespace sf {
namespace {

constexpr size_t rows_per_statement = 64;

std::string insertion_of(size_t rows) {
  // A failure ends the whole transaction, so the statement needs no journal of its own.
  std::string sql = "INSERT OR FAIL INTO nodes VALUES";
  for (size_t row = 0; row < rows; ++row) sql.append(row == 0 ? "" : ",").append("(?,?,?,?,?,?,?,?,?,?)");
  return sql;
}

void bind_row(Rows& statement, int& index, const NodeRow& row) {
  statement.bind(++index, row.path);
  statement.bind(++index, row.born);
  row.died ? statement.bind(++index, row.died) : statement.bind(++index, std::nullopt);
  statement.bind(++index, row.attributes);
  statement.bind(++index, row.size);
  const auto* bytes = std::get_if<std::string>(&row.content);
  bytes != nullptr ? statement.bind(++index, Blob{*bytes})
                   : statement.bind(++index, std::get<int64_t>(row.content));
  statement.bind(++index, row.seconds);
  statement.bind(++index, row.nanoseconds);
  statement.bind(++index, row.id);
  statement.bind(++index, row.stamp);
}

}  // namespace

NodeRow& RowBatch::add() {
  if (count_ == rows_.size()) rows_.emplace_back();
  return rows_[count_++];
}

void RowBatch::insert() {
  static const std::string insert_one = insertion_of(1);
  static const std::string insert_many = insertion_of(rows_per_statement);
  for (size_t at = 0, count = std::exchange(count_, 0); at < count;) {
    const bool has_many = count - at >= rows_per_statement;
    Rows statement = database_.query((has_many ? insert_many : insert_one).c_str());
    int index = 0;
    for (const size_t end = at + (has_many ? rows_per_statement : 1); at < end; ++at)
      bind_row(statement, index, rows_[at]);
    statement.next();
  }
}

}  // namespace sf
