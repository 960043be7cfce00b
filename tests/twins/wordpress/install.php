<?php
// A new site whose first post belongs to an author, and shows each comment at once.

define('WP_INSTALLING', true);
define('WP_SITEURL', 'http://shop.example.com');
$_SERVER['HTTP_HOST'] = 'shop.example.com';
require '/usr/share/wordpress/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';

wp_install('Shop', 'admin', 'admin@example.com', false, '', 'test');
switch_theme('twentytwentythree');
update_option('comment_previously_approved', 0);

// An author, since WordPress lets editors and admins publish script on purpose.
$author = wp_insert_user(['user_login' => 'author', 'user_pass' => 'test', 'role' => 'author']);
wp_update_post(['ID' => 1, 'post_author' => $author]);
