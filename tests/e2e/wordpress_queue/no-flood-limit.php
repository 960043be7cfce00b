<?php
// Lifts the wait of 15 seconds between comments, since all the readers share one address.
add_filter('comment_flood_filter', '__return_false', 99);
