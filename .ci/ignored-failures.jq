# Reads shfmt's syntax tree of a Bats file, and names the statements whose failure Bats would not notice:
# `a && b` goes on if `a` fails, and `! a` goes on if `a` succeeds.
# The last statement of a function or a subshell is exempt, since its status becomes that of the whole.

def and_operator: 10;
def is_jump: .Cmd.Args[0].Parts[0].Value | IN("return", "break", "continue");
def hides_failure: .Negated or (.Cmd.Type == "BinaryCmd" and .Cmd.Op == and_operator and (.Cmd.Y | is_jump | not));

[.. | objects
  | if .Type == "FuncDecl" then .Body.Cmd.Stmts[-1]
    elif .Type | IN("Subshell", "CmdSubst", "ProcSubst") then .Stmts[-1]
    elif .Op and .X.Cmd.Type == "Block" then .X.Cmd.Stmts[-1]
    else empty end
  | .Pos.Offset] as $exempt
| .. | objects | (.Stmts, .Then, .Do) | arrays | .[]
| select(hides_failure and (.Pos.Offset | IN($exempt[]) | not))
| "\($file):\(.Pos.Line): a failure here is ignored; give each command a line of its own"
