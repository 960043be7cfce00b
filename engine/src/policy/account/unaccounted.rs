//! The reasons for which an input is not accounted for.

/// Why an input is not accounted for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unaccounted {
    /// It has none of the shapes of data.
    NotData,
    CommandLine,
    /// It is a call, a placeholder or a statement, under a rule about the language that runs those.
    Code,
    /// It names a class for a deserialiser to make.
    ClassName,
    /// It names a file that a site keeps private, or would run.
    File,
    /// It is a link to what a server does not show its visitors.
    Link,
    /// The path itself may be the attack.
    Probe,
    /// The inputs have more punctuation than there is time to check.
    TooMuch,
    /// It repeats or nests so much that its size may be the attack.
    Excess,
    /// Two servers may read it as different requests.
    Ambiguous,
}

impl Unaccounted {
    /// A sentence for a verdict. It holds no text from the request.
    pub fn summary(self) -> &'static str {
        match self {
            Self::NotData => {
                "Nothing had an effect, but an input is not recognised as data, and no interpreter read it harmlessly."
            }
            Self::CommandLine => {
                "Nothing had an effect, but an input may be a command line, which the application could run as it is."
            }
            Self::Code => {
                "Nothing had an effect, but an input is code that could act on what the application defines."
            }
            Self::ClassName => {
                "Nothing had an effect, but an input names a class, which the application could load."
            }
            Self::File => {
                "Nothing had an effect, but an input names a file that a site would keep private or run."
            }
            Self::Link => {
                "Nothing had an effect, but an input is a link to a server's internals, which the application could fetch."
            }
            Self::TooMuch => "Nothing had an effect, but the inputs are too long to check as data.",
            Self::Excess => {
                "Nothing had an effect, but the request repeats or nests so much that its size may be the attack."
            }
            Self::Ambiguous => {
                "Nothing had an effect, but servers may disagree on the request's host, length or fields."
            }
            Self::Probe => {
                "Nothing had an effect, but the path itself may be the attack, and only the application knows what it serves there."
            }
        }
    }
}
