//! POSIX's basic regular expressions, rewritten as PostgreSQL's advanced ones.

pub(super) fn to_advanced(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    // At the start of the whole or of a group, `^` is an anchor and `*` is itself.
    let (mut is_start, mut can_repeat) = (true, false);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '[' => bracket_length(rest),
            '\\' => rest.ceil_char_boundary(2),
            _ => first.len_utf8(),
        };
        let token;
        (token, rest) = rest.split_at(length);
        let is_anchor = token == "^" && is_start;
        match token {
            r"\(" | r"\)" | r"\{" | r"\}" => out.push_str(&token[1..]),
            r"\<" => out.push_str(r"\m"),
            r"\>" => out.push_str(r"\M"),
            "^" if is_anchor => out.push('^'),
            "$" if rest.is_empty() || rest.starts_with(r"\)") => out.push('$'),
            "*" if can_repeat => out.push('*'),
            "^" | "$" | "*" | "+" | "?" | "|" | "(" | ")" | "{" => out.extend(['\\', first]),
            _ if first == '[' => out.push_str(&token.replace('\\', r"\\")),
            _ if matches!(token.as_bytes(), [b'\\', b'1'..=b'9']) => out.extend(["(?:", token, ")"]),
            _ if matches!(token.as_bytes(), [b'\\', letter] if letter.is_ascii_alphanumeric()) => {
                out.push_str(&token[1..])
            }
            _ => out.push_str(token),
        }
        is_start = token == r"\(";
        can_repeat = !is_start && !is_anchor;
    }
    out
}

/// Through the `]` that closes it, which is neither its first member nor the end of a `[:class:]`.
fn bracket_length(text: &str) -> usize {
    let first = if text.starts_with("[^") { 2 } else { 1 };
    let mut at = first;
    loop {
        at += match &text.as_bytes()[at..] {
            [] => return at,
            [b']', ..] if at > first => return at + 1,
            [b'[', kind @ (b':' | b'.' | b'='), inner @ ..] => {
                inner.windows(2).position(|pair| pair == [*kind, b']']).map_or(1, |length| length + 4)
            }
            _ => 1,
        };
    }
}
