/* Prints the devices, or else the cause, and exits with the call's status. */
#include <bufferkdtree.h>
#include <stdio.h>

int main(void) {
    char *text;
    int32_t status = bkd_devices(&text);
    fputs(text ? text : bkd_last_error(), stdout);
    bkd_text_free(text);
    return status;
}
