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

RowBatch::~RowBatch() {
  if (inserting_.valid()) inserting_.wait();
  database_.drop_backlog(*this);
}

NodeRow& RowBatch::add() {
  database_.set_backlog(*this);
  if (open_.node_count == page_size) {
    wait();
    std::swap(open_, full_);
    // A statement that is under way would go on using the connection.
    if (database_.is_idle()) {
      inserting_ = std::async([this] { insert(full_); });
    } else {
      insert(full_);
    }
  }
  if (open_.node_count == open_.nodes.size()) open_.nodes.emplace_back();
  return open_.nodes[open_.node_count++];
}

void RowBatch::add(const RunRow& run) {
  database_.set_backlog(*this);
  open_.runs.push_back(run);
}

void RowBatch::finish() {
  wait();
  insert(open_);
  wait();
}

void RowBatch::wait() {
  if (inserting_.valid()) inserting_.get();
  if (failure_) std::rethrow_exception(failure_);
}

void RowBatch::insert(Page& page) noexcept try {
  static const std::string insert_one = insertion_of(1);
  static const std::string insert_many = insertion_of(rows_per_statement);
  for (size_t at = 0, count = std::exchange(page.node_count, 0); at < count;) {
    const bool has_many = count - at >= rows_per_statement;
    Rows statement = database_.query_for_backlog((has_many ? insert_many : insert_one).c_str());
    int index = 0;
    for (const size_t end = at + (has_many ? rows_per_statement : 1); at < end; ++at)
      bind_row(statement, index, page.nodes[at]);
    statement.next();
  }
  for (const RunRow& run : std::exchange(page.runs, {})) {
    database_
        .query_for_backlog("INSERT INTO runs VALUES(?, ?, ?, ?, ?)", run.first_id, run.born, run.first_path,
                           run.last_path, run.count)
        .next();
  }
} catch (...) {
  failure_ = std::current_exception();
}

}  // namespace sf
