//! The texts of one week's work.

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Week {
    pub posts: Vec<Post>,
    /// The caption of a picture.
    pub picture: String,
    pub biography: String,
    pub website: String,
    pub comments: Vec<Comment>,
    pub searches: Vec<String>,
    /// The admin's answers to comments.
    pub replies: Vec<String>,
    pub tagline: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Post {
    pub title: String,
    pub draft: String,
    pub rest: String,
    /// What is added once the post is public.
    pub correction: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    pub name: String,
    #[serde(default)]
    pub website: String,
    pub text: String,
}

impl Week {
    pub fn first() -> Self {
        toml::from_str(include_str!("first-week.toml")).unwrap()
    }

    pub fn second() -> Self {
        toml::from_str(include_str!("second-week.toml")).unwrap()
    }
}
