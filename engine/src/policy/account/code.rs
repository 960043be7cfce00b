//! Values that have the shape of data, and that a language would still run.

use crate::policy::data;
use crate::policy::pattern::pattern;

/// Whether it is a statement of its own, or adds to one, in some query language.
pub fn is_sql(text: &str) -> bool {
    let after_a_number = pattern!(
        r"(?ix)^-?[0-9]+(
            \s*;\s*(exec|execute|shutdown|declare|begin|call|grant|alter|create|drop|backup|use|if
                |while|kill|dbcc)(\s|;|-|$)
            | \s+(and|or|having)\s+[[:word:].@]+\s*([<>=(]|\s(like|between|regexp|is\s+null))
            | \s+(procedure|waitfor|top\s+[0-9]+\s.*\sfrom|for\s+(xml|json|update)|into\s+(out|dump)file)(\s|$)
            | \s+(union|intersect|except|minus)\s+(all\s+)?select\s)"
    );
    let whole = pattern!(
        r"(?x)^(SELECT\s.+\sFROM | EXEC(UTE)? | GRANT\s.+\sTO
        | (ALTER|CREATE|DROP)\s+(USER|LOGIN|TABLE|DATABASE))\s+[a-z_]
        | \sFROM\s+[a-z_.]+\s+WHERE\s"
    );
    // OData and Lucene spell a condition that is always true without an operator.
    let always_true =
        pattern!(r"\s(or\s+[0-9]+\s+(eq|ne|[gl][te])\s+[0-9]|OR\s+[[:word:]*]+:\S*\*)");
    after_a_number.is_match(text) || whole.is_match(text) || always_true.is_match(text)
}

/// Whether it reaches into the browser's objects, as a callback's name or an assignment can.
pub fn is_script(text: &str) -> bool {
    let script = pattern!(
        r"(?x)(^|[;,\s])((window|document|top|self|parent)\.[A-Za-z.]+|location\.href)\s*=
        | \.[A-Za-z]+\s*=\s*(location|document|window)\.[a-z]
        | ^location\s*=\s*(name|[a-z]+\.[a-z]+)$
        | ^(alert|eval|((window|document|top|self|parent|opener)\.[[:word:].]*\.?(submit|click|alert|eval|write|cookie|close)))$"
    );
    script.is_match(text)
}

/// Whether it is a statement, a sum or a reference in a language that a server evaluates.
pub fn is_server_code(text: &str) -> bool {
    let code = pattern!(
        r#"(?x)
        # Ruby, Perl and PHP call without brackets.
        (^|;)\s*[a-z_][[:word:].:]*\s+['"$][^;]*['";]\s*;?$
        | (^|;)\s*(print|puts|echo|import|require|sleep|exit|die|raise|throw)\s+[[:word:].*]+\s*(;|$)
        | ^[A-Z][A-Za-z]*\.([a-z]+_[a-z_]+|[a-z]+\ \S+)$
        | ^[(\[][a-z]+\ \S+[)\]]$ | ^qx[[:punct:]]
        | ^[-=\ ]*[0-9]+\*[0-9]+$
        # A variable, a member in Razor, a tag in Smarty, the environment, and a secret.
        | (^|[\s;])\$[A-Za-z_] | (^|\s)@[A-Za-z_]+\.[A-Za-z] | ^\{[a-z_]+\}$ | \$\{[A-Z_]+\}
        | \{[[:word:]\ .]*(secret|passw|token|key)[[:word:]\ .]*\}"#
    );
    code.is_match(text) || data::is_class_name(text) || is_function_that_runs(text)
}

/// Whether it names a function that runs its argument. Each is also an everyday word.
pub fn is_function_that_runs(text: &str) -> bool {
    ["system", "exec", "eval", "assert"].contains(&text)
}
