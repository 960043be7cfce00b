USE shop;
INSERT IGNORE INTO wp_posts (ID, post_author, post_name, post_title, post_content, post_date, post_date_gmt)
SELECT seq, post_author, CONCAT('post-', seq), post_title, post_content, post_date, post_date_gmt
FROM seq_5_to_60 JOIN wp_posts ON ID = 1;
