/* A harmless program that spells an address in its memory, and nowhere else. */
static const char backwards[] = "etag/elpmaxe.neddih//:ptth";
static volatile char address[64];

int main(void) {
    int length = sizeof backwards - 1;
    for (int at = 0; at < length; at++) address[8 + at] = backwards[length - 1 - at];
    return 0;
}
